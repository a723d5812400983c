#include "engine/forecast.hpp"

#include "base/units.hpp"
#include "data/order.hpp"
#include "engine/allowance.hpp"
#include "engine/schedules.hpp"
#include "harness/budget.hpp"

namespace bracket {
namespace {

std::string list_costs(const CheckList& checks, const Run& run, const std::string& model, Costs costs) {
  Strings parts;
  for (const Check* check : checks.in_run_order(&run.plan().checks(model))) {
    const double seconds = costs.requests_s[check->name] + costs.cases_s[check->name];
    if (seconds > 0) parts.push_back(fmt::format("{} {}", check->name, format_seconds(seconds)));
  }
  parts.push_back("loading " + format_seconds(costs.overhead_s));
  return "plan: " + join(parts, ", ");
}

}  // namespace

Strings describe_schedule(const CheckList& checks, const Run& run, const Schedule& schedule) {
  const Plan& plan = run.plan();
  if (!has_brackets(plan, schedule)) return {};
  const Bracket first{schedule.model,   schedule.first_bracket,     working_candidates(run, schedule.model),
                      schedule.batches, schedule.first_bracket > 1, schedule.interleaves};
  const int count = fewest_brackets(plan, schedule.batches);
  const Costs costs = costs_of(checks, run, first, count);
  std::string total = "the rest will take about " + format_seconds(costs.total_s());
  if (plan.compares() && !plan.brackets && !schedule.batches.empty()) {
    const double budget_s = plan.budget_s + stretch_s(run, schedule.model);
    total = fmt::format(
        "{} will take about {}, and each further one {}, until all is decided or {}the budget of {} is "
        "spent{}",
        counted(count, is_interleaved(plan, first) ? "round" : "bracket"), format_seconds(costs.total_s()),
        format_seconds(schedule.next_bracket_s), plan.models.size() > 1 ? "its share of " : "",
        format_seconds(budget_s),
        count > 1 && elapsed_s(run) + costs.total_s() > budget_s ? ". That may leave time for only one" : "");
  }
  const double first_s = elapsed_s(run) + costs_of(checks, run, first).total_s();
  if (plan.is_quick) return {};  // it leaves most cases out
  if (plan.budget_is_limit && first_s > plan.budget_s)
    total = fmt::format(
        "all of that would take {}. What tells most goes first, and the report names what did not fit",
        format_seconds(elapsed_s(run) + costs.total_s()));
  else if (schedule.first_bracket == 1 && first_s > 1.5 * (plan.budget_s + stretch_s(run, schedule.model)))
    total += ". This will take longer, since every case is run. Give --budget to set a limit";
  constexpr double k_notable_load_s = 5;
  const bool may_be_cold = load_s(run, plan.baseline().label, schedule.model) > k_notable_load_s &&
                           launches_of(run, schedule.model, Purpose::preflight).size() == 1;
  return {list_costs(checks, run, schedule.model, costs) +
              (may_be_cold ? " (if later loads are as slow as the first)" : ""),
          total};
}

std::string describe_cases(const CheckList& checks, const Run& run, const Bracket& bracket) {
  return list_costs(checks, run, bracket.model, costs_of(checks, run, bracket));
}

double time_to_first_decision_s(const CheckList& checks, const Run& run, const Bracket& bracket) {
  const Plan& plan = run.plan();
  const int count = std::max(fewest_brackets(plan, bracket.batches) - bracket.number + 1, 1);
  double seconds = costs_of(checks, run, bracket, count).total_s();
  for (const auto& it : run.schedules) {
    if (&plan.model(it.model) > &plan.model(bracket.model))
      seconds += it.first_bracket_s + (fewest_brackets(plan, it.batches) - 1) * it.next_bracket_s;
  }
  return seconds;
}

}  // namespace bracket
