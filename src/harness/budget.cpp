#include "harness/budget.hpp"

#include <cmath>

namespace bracket {
namespace {

// Of the default 20 minutes, what a model keeps for its requests however slowly it, or an earlier one, loads.
constexpr double k_default_measuring_s = 600;
constexpr int k_launches_in_three_brackets = 7;

std::vector<const Launch*> loads_of(const Run& run, const std::string& model) {
  return filtered(launches_of(run, model),
                  [](const Launch* it) { return loads_users_model(it->purpose) && !it->continues; });
}

// No answer can do without the loads of the preflights and the first brackets, so they take at most this
// share of a limit.
constexpr double k_most_for_first_loads = 0.5;

double loading_s(const Run& run, bool (*counts)(const Launch&)) {
  double seconds = 0;
  for (const Launch& it : run.launches) seconds += counts(it) ? it.ready_s - it.started_s : 0;
  return seconds;
}

double first_loads_s(const Run& run) {
  return loading_s(run, [](const Launch& it) {
    return it.purpose == Purpose::preflight || (it.purpose == Purpose::arm && it.bracket <= 1);
  });
}

}  // namespace

double budget_end_s(const Run& run) {
  const double budget_s = run.plan().budget_s;
  if (!run.plan().budget_is_limit) return budget_s;
  const double wrap_up_s = std::min(6.0, budget_s / 20);
  return budget_s - wrap_up_s + std::max(first_loads_s(run) - k_most_for_first_loads * budget_s, 0.0) +
         loading_s(run, [](const Launch& it) { return it.purpose == Purpose::confirm; });
}

double charged_loads_s(const Run& run, double loads_s) {
  return std::clamp(k_most_for_first_loads * run.plan().budget_s - first_loads_s(run), 0.0, loads_s);
}

double stretch_s(const Run& run, const std::string& model) {
  const Plan& plan = run.plan();
  const double loads_s = k_launches_in_three_brackets * load_s(run, plan.baseline().label, model);
  return plan.budget_stretches ? std::max(loads_s - k_default_measuring_s, 0.0) : 0;
}

double deadline_s(const Run& run, const std::string& model) {
  const Plan& plan = run.plan();
  const auto arms = filtered(launches_of(run, model, Purpose::arm),
                             [](const Launch* it) { return it->bracket != k_cases_bracket; });
  if (arms.empty()) return budget_end_s(run) + stretch_s(run, model);
  const double start_s = arms.front()->started_s;
  const auto later = plan.models.data() + plan.models.size() - &plan.model(model) - 1;
  const auto sharing = 1 + std::count_if(plan.models.end() - later, plan.models.end(),
                                         [](const Model& it) { return it.checks.needs.timed_arms; });
  const double share_s = (budget_end_s(run) - start_s) / static_cast<double>(sharing);
  return start_s + (plan.budget_stretches ? std::max(share_s, k_default_measuring_s) : share_s) +
         stretch_s(run, model);
}

double retry_deadline_s(const Run& run, const Launch& launch) {
  const Plan& plan = run.plan();
  // Past the default budget there is still this long, which is enough for most cases' further tries.
  const double least_s = plan.budget_is_limit ? 0 : 15;
  const double left_s = budget_end_s(run) + stretch_s(run, launch.model) - launch.ready_s;
  // The other side's tries are still to come.
  return launch.ready_s + std::min(std::max(left_s / 2, least_s), retry_allowance_s(plan));
}

double fitted_load_s(const Fitting& fitting) {
  constexpr double k_usual_warm_load_s = 10;
  const Plan& plan = fitting.run.plan();
  const double seconds = load_s(fitting.run, plan.baseline().label, fitting.first.model);
  return loads_of(fitting.run, fitting.first.model).size() > 1
             ? seconds
             : std::min({seconds, k_usual_warm_load_s, plan.budget_s / 60});
}

bool is_far_slower(const Run& run, const std::string& side, const std::string& model) {
  return pace_of(run, side, model).decode_s > 3 * pace_of(run, run.plan().baseline().label, model).decode_s;
}

Costs fitted_costs(const Fitting& fitting, const std::vector<Batch>& batches, int brackets) {
  Bracket first = fitting.first;
  first.batches = batches;
  // A candidate that is slow only at long prompts must not have them shortened for that.
  for (auto& side : first.candidates) {
    if (!fitting.run.plan().ranks && !is_far_slower(fitting.run, side, first.model))
      side = fitting.run.plan().baseline().label;
  }
  Costs costs = costs_of(fitting.checks, fitting.run, first, brackets);
  costs.overhead_s -=
      costs.launches *
      (load_s(fitting.run, fitting.run.plan().baseline().label, first.model) - fitted_load_s(fitting));
  return costs;
}

bool fits_budget(const Fitting& fitting, const std::vector<Batch>& batches, int brackets, double share) {
  // Where launches and cases take most of the time, shorter requests would save little and answer less.
  constexpr double k_most_for_loading = 0.35;
  constexpr double k_least_for_requests = 0.2;
  const double whole_s = fitting.run.plan().budget_s / static_cast<double>(fitting.run.plan().models.size());
  const Costs costs = fitted_costs(fitting, batches, brackets);
  const double cases_s = fitting.run.plan().is_quick ? costs.core_s : costs.all_cases_s();
  const double left_s = fitting.budget_s - cases_s - std::min(costs.overhead_s, k_most_for_loading * whole_s);
  return costs.all_requests_s() <= share * std::max(left_s, k_least_for_requests * whole_s);
}

bool loading_left_one_bracket(const Run& run, const std::string& model) {
  constexpr double k_slow_load_s = 5;
  const Bracket* last = last_bracket(run, model);
  if (!run.is_finished() || run.plan().brackets || last == nullptr || last->number != 1) return false;
  const double seconds = load_s(run, run.plan().baseline().label, model);
  // Two brackets' launches would have taken half of the time.
  return seconds >= k_slow_load_s &&
         5 * seconds >= run.plan().budget_s / static_cast<double>(run.plan().models.size()) / 2 &&
         !interleaves(run, model) && !run.plan().ranks;
}

std::string budget_flag(double seconds) {
  return fmt::format("--budget {:.0f}m", std::ceil(1.1 * seconds / 60));
}

}  // namespace bracket
