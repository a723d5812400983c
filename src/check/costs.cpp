
#include "check/costs.hpp"

#include "check/prompt_settings.hpp"
#include "model/order.hpp"
#include "model/sample.hpp"

namespace bracket {
namespace {

double arm_cost_s(const CheckList& checks, const Run& run, const std::string& side, const Bracket& bracket) {
  double seconds = arm_overhead_s(run, side, bracket.model);
  for (const auto& [workload, repetitions] : bracket.batches)
    seconds += repetitions * checks.named(workload.check).timed->cost_s(run, side, bracket.model, workload);
  return seconds;
}

}  // namespace

Pace pace_of(const Run& run, const std::string& side, const std::string& model) {
  const ServerInfo* info = find_server_info(run, side, model);
  return info == nullptr ? Pace() : info->pace;
}

bool is_arm_of(const Launch& launch, const std::string& side, const std::string& model) {
  return launch.purpose == Purpose::arm && launch.bracket != k_cases_bracket && launch.side == side &&
         launch.model == model;
}

std::optional<double> sample_cost_s(const Run& run, const std::string& side, const std::string& model,
                                    const Workload& workload) {
  std::vector<double> costs;
  for (const auto& sample : run.all<Sample>()) {
    if (sample.workload == workload && is_arm_of(run.launch(sample.launch), side, model))
      costs.push_back(sample.cost_s);
  }
  return costs.empty() ? std::nullopt : std::optional(mean(costs));
}

double arm_overhead_s(const Run& run, const std::string& side, const std::string& model) {
  const Plan& plan = run.plan();
  const double sharing = plan.interleave ? 2 : 1;
  // An interleaved arm waits for the other sides, so there it is the round's overhead that is shared out.
  const auto last = std::find_if(run.launches.rbegin(), run.launches.rend(),
                                 [&](const Launch& it) { return it.end && is_arm_of(it, side, model); });
  if (last == run.launches.rend()) {
    const Pace pace = pace_of(run, side, model);
    const auto& sizes = plan.checks(model).settings.get<PromptSettings>().prompt_tokens;
    return pace.launch_s + pace.prefill(sizes.empty() ? 0 : std::min(sizes.front(), 512)) +
           pace.decode(16, 0) + plan.cooldown_s / sharing;
  }
  const auto is_part = [&](const Launch& it) {
    return it.purpose == Purpose::arm && it.bracket == last->bracket &&
           (plan.interleave ? it.group == last->group : it.id == last->id);
  };
  double start = last->started_s;
  for (const auto& launch : run.launches) start = is_part(launch) ? std::min(start, launch.started_s) : start;
  double overhead = last->end->at_s - start;
  for (const auto& launch : run.launches) overhead -= is_part(launch) ? launch.work_s : 0;
  return (std::max(overhead, 0.0) + plan.cooldown_s) / sharing;
}

double bracket_cost_s(const CheckList& checks, const Run& run, const Bracket& bracket) {
  double seconds = 0;
  std::map<std::string, double> arm_costs;
  for (const auto& group : launch_order(run.plan(), bracket)) {
    for (const auto& side : group) {
      if (!arm_costs.contains(side)) arm_costs[side] = arm_cost_s(checks, run, side, bracket);
      seconds += arm_costs[side];
    }
  }
  if (bracket.number != 1 || has_cases_bracket(run.plan())) return seconds;
  // What each side does once.
  const CheckPlan& plan = run.plan().checks(bracket.model);
  for (const Check* check : checks.in_run_order(&plan)) {
    for (const auto& [side, cost_s] : arm_costs)
      seconds += check->cost_s == nullptr ? 0 : check->cost_s(plan, pace_of(run, side, bracket.model));
  }
  return seconds;
}

}  // namespace bracket
