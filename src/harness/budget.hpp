#pragma once

#include "harness/costs.hpp"

// How the budget is shared out. Times are by the run's clock.
namespace bracket {

// When the whole budget is spent. A limit keeps some time for stopping the server and for the report, and
// moves back by the loads that may overrun it.
double budget_end_s(const Run& run);

// How much of these loads, which are still to come in a first bracket, will count against a limit.
double charged_loads_s(const Run& run, double loads_s);

// What the default budget gains for a model that is slow to load.
double stretch_s(const Run& run, const std::string& model);

// When the model's share ends. What is left as it begins is shared evenly with the models after it.
double deadline_s(const Run& run, const std::string& model);

// When a launch that is trying failures again has had its time, and makes only the fewest tries that can
// show a certain fault.
double retry_deadline_s(const Run& run, const Launch& launch);

// What to hold back for such launches.
inline double retry_allowance_s(const Plan& plan) {
  return plan.budget_s / 4 / static_cast<double>(plan.models.size());
}

// What one side may spend on a check's cases, if all sides together get this share of the budget.
inline double side_share_s(const Plan& plan, double share) {
  return share * plan.budget_s / static_cast<double>(plan.models.size() * plan.sides.size());
}

// What a launch is taken to cost while workloads are fitted. A load that has been seen only once was cold.
double fitted_load_s(const Fitting& fitting);

// Whether the side writes so much more slowly than the baseline that any workload will show it.
bool is_far_slower(const Run& run, const std::string& side, const std::string& model);

// Of so many brackets with these batches, with that cost of a launch.
Costs fitted_costs(const Fitting& fitting, const std::vector<Batch>& batches, int brackets);

// Whether their requests fit this share of the time that launches and cases leave.
bool fits_budget(const Fitting& fitting, const std::vector<Batch>& batches, int brackets, double share = 1);

// Whether the run ended after one bracket because it could not afford to load the model twice more.
bool loading_left_one_bracket(const Run& run, const std::string& model);

// "--budget 35m", with some room over that many seconds.
std::string budget_flag(double seconds);

}  // namespace bracket
