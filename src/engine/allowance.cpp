#include "engine/allowance.hpp"

#include <set>
#include "data/order.hpp"
#include "engine/schedules.hpp"
#include "harness/backlog.hpp"
#include "harness/budget.hpp"
#include "harness/costs.hpp"

namespace bracket {
namespace {

double tried_s(const Run& run, const std::string& side, const std::string& model) {
  double seconds = 0;
  for (const Try* it : records_of<Try>(run, side, model))
    seconds += it->is_retry || is_tiny(run.launch(it->launch).begun_as) ? 0 : it->cost_s;
  return seconds;
}

// How many sides, of all models, are still waiting for their first turn with the user's model.
int waiting_sides(const Run& run) {
  int count = 0;
  for (const Model& model : run.plan().models) {
    if (!model.checks.loads_model()) continue;
    const Purpose last = model.checks.list.empty() ? Purpose::preflight : Purpose::arm;
    std::set<std::string_view> served;
    for (const Launch* it : launches_of(run, model.label)) {
      if (it->purpose == last || (it->failed() && it->purpose == Purpose::preflight)) served.insert(it->side);
    }
    count += static_cast<int>(run.plan().sides.size() - served.size());
  }
  return count;
}

// The baseline's first arm stops early, so that the candidate's first results are not long in coming.
double first_look_s(const Run& run, const LaunchStep& step) {
  constexpr double k_quick_s = 6;
  constexpr double k_least_s = 10;
  constexpr double k_worth_a_launch = 6;
  const Plan& plan = run.plan();
  if (step.purpose != Purpose::arm) return HUGE_VAL;
  const std::string& baseline = plan.baseline().label;
  const bool is_first =
      std::ranges::count(launches_of(run, step.model, Purpose::arm), baseline, &Launch::side) == 1;
  if (plan.is_quick) return is_first ? k_quick_s - tried_s(run, baseline, step.model) : 0;
  if (!is_first || plan.sides.size() != 2 || step.sides.size() > 1 || has_cases_bracket(plan))
    return HUGE_VAL;
  // With only one bracket, the candidate must be launched once more for the rest.
  const bool comes_again = fewest_brackets(plan, last_bracket(run, step.model)->batches) > 1;
  return (comes_again ? 1 : k_worth_a_launch) * std::max(k_least_s, load_s(run, baseline, step.model)) -
         tried_s(run, baseline, step.model);
}

// When the model's cases must be over. In a roster they share the time with those of later models, and with
// all that is timed.
double cases_end_s(const Run& run, const LaunchStep& step, double now_s) {
  const Plan& plan = run.plan();
  if (step.purpose != Purpose::arm || last_bracket(run, step.model)->number != k_cases_bracket)
    return deadline_s(run, step.model);
  const Model& model = plan.model(step.model);
  const auto sharing = static_cast<double>(plan.models.data() + plan.models.size() - &model);
  return now_s + (model.checks.needs.timed_arms ? 0.6 : 1) * (budget_end_s(run) - now_s) / sharing;
}

// What must still follow the baseline's cases, beside the same cases on the candidates.
double owed_s(const CheckList& checks, const Run& run, const LaunchStep& step, double left_s) {
  const Plan& plan = run.plan();
  const std::string& baseline = plan.baseline().label;
  double owed = plan.compares() ? std::min(30.0, left_s / 6) : 0;  // for retries
  Strings coming = step.sides;
  if (step.purpose == Purpose::arm) {
    const Bracket& bracket = *last_bracket(run, step.model);
    const auto groups = launch_order(plan, bracket);
    const auto done = std::ranges::count_if(
        launches_of(run, step.model, Purpose::arm),
        [&](const Launch* it) { return it->bracket == bracket.number && it->group == it->id; });
    double loads_s = 0;
    for (const Strings& group : std::span(groups).subspan(static_cast<std::size_t>(done))) {
      append(coming, group);
      for (const auto& side : group) {
        owed += arm_cost_s(checks, run, bracket, side);
        loads_s += load_s(run, side, step.model);
      }
    }
    if (bracket.number <= 1) owed -= loads_s - charged_loads_s(run, loads_s);
    if (bracket.number > k_cases_bracket && bracket.number < fewest_brackets(plan, bracket.batches)) {
      const double next_s = find_schedule(run, step.model)->next_bracket_s;
      if (owed + next_s < left_s) {
        owed += next_s;
        append(coming, bracket.candidates);
      }
    }
  }

  for (const auto& side : working_candidates(run, step.model)) {
    if (!has(coming, side)) owed += load_s(run, side, step.model);
    if (!has_served(run, side, step.model)) owed += preflight_time_s(run, step.model);
    owed += std::max(tried_s(run, baseline, step.model) - tried_s(run, side, step.model), 0.0);
  }
  return owed;
}

}  // namespace

double cutoff_s(const Run& run, const LaunchStep& step, double now_s) {
  const Plan& plan = run.plan();
  if (!plan.budget_is_limit) return HUGE_VAL;
  const double left_s = budget_end_s(run) - now_s;
  const bool is_baseline = has(step.sides, plan.baseline().label);
  // The baseline's retries are still to come.
  if (is_confirming(step.purpose)) return now_s + (is_baseline ? 1 : 0.6) * left_s;
  const int waiting = waiting_sides(run);
  if (is_tiny(step.purpose)) return now_s + left_s / std::max(waiting + 1, 2);
  const double loads_s = charged_loads_s(run, waiting * load_s(run, step.sides.front(), step.model));
  // A preflight's own side is among those that wait for an arm.
  return now_s + std::max(left_s - loads_s, left_s / 2) /
                     std::max(waiting + (step.purpose == Purpose::preflight ? 0 : 1), 1);
}

double case_allowance_s(const CheckList& checks, const Run& run, const LaunchStep& step, double now_s) {
  const Plan& plan = run.plan();
  if (!has(step.sides, plan.baseline().label)) return HUGE_VAL;
  const double most_s = first_look_s(run, step);
  if (!plan.budget_is_limit) return most_s;
  const double left_s = cases_end_s(run, step, now_s) - now_s;
  return std::min(most_s,
                  (left_s - owed_s(checks, run, step, left_s)) / static_cast<double>(plan.sides.size()));
}

int fewest_brackets(const Plan& plan, const std::vector<Batch>& batches) {
  if (!plan.compares() || batches.empty()) return 1;
  return plan.brackets.value_or(plan.is_quick ? 1 : 2);
}

}  // namespace bracket
