#include "analysis/costs.hpp"

#include <algorithm>

#include "analysis/statistics.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

Pace pace_of(const Run& run, const std::string& side, const std::string& model) {
  const Service* service = find_service(run, side, model);
  return service == nullptr ? Pace() : service->pace;
}

bool is_arm_of(const Launch& launch, const std::string& side, const std::string& model) {
  return launch.purpose == Purpose::arm && launch.side == side && launch.model == model;
}

}  // namespace

double arm_overhead_s(const Run& run, const std::string& side, const std::string& model) {
  const Plan& plan = run.plan();
  const double sharing = plan.interleave ? static_cast<double>(plan.sides.size()) : 1;
  // An interleaved arm waits for the other sides, so there it is the round's overhead that is shared out.
  const auto last = std::find_if(run.launches.rbegin(), run.launches.rend(),
                                 [&](const Launch& it) { return it.end && is_arm_of(it, side, model); });
  if (last == run.launches.rend()) {
    const Pace pace = pace_of(run, side, model);
    const auto& sizes = plan.speed.prompt_tokens;
    return pace.launch_s + pace.prefill(sizes.empty() ? 0 : std::min(sizes.front(), 512)) +
           pace.decode(16, 0) + plan.cooldown_s / sharing;
  }
  const auto is_part = [&](const Launch& it) {
    return it.id == last->id || (plan.interleave && it.purpose == Purpose::arm && it.model == model &&
                                 it.bracket == last->bracket);
  };
  double start = last->started_s;
  for (const auto& launch : run.launches) start = is_part(launch) ? std::min(start, launch.started_s) : start;
  double overhead = last->end->at_s - start;
  for (const auto& sample : run.samples) overhead -= is_part(run.launch(sample.launch)) ? sample.cost_s : 0;
  for (const auto& trial : run.trials) overhead -= is_part(run.launch(trial.launch)) ? trial.cost_s : 0;
  return (std::max(overhead, 0.0) + plan.cooldown_s) / sharing;
}

double request_cost_s(const Run& run, const std::string& side, const std::string& model,
                      const Workload& workload) {
  std::vector<double> costs;
  for (const auto& sample : run.samples) {
    if (sample.workload == workload && is_arm_of(run.launch(sample.launch), side, model))
      costs.push_back(sample.cost_s);
  }
  if (!costs.empty()) return mean(costs);
  const Pace pace = pace_of(run, side, model);
  const double depth_share_s = pace.prefill(workload.depth) / run.plan().speed.repetitions;
  return depth_share_s + pace.prefill(workload.prompt, workload.depth) +
         pace.decode(workload.generated, workload.depth + workload.prompt);
}

double arm_cost_s(const Run& run, const std::string& side, const Bracket& bracket) {
  double seconds = arm_overhead_s(run, side, bracket.model);
  for (const auto& batch : bracket.batches)
    seconds += batch.repetitions * request_cost_s(run, side, bracket.model, batch.workload);
  return seconds;
}

std::vector<std::string> arm_order(const Plan& plan, const Bracket& bracket) {
  std::vector<std::string> order = bracket.candidates;
  order.push_back(plan.baseline().label);
  if (plan.interleave) {
    // Whichever loads first gets the pick of the memory, so they take turns.
    if (bracket.number % 2 == 1) std::reverse(order.begin(), order.end());
  } else if (plan.compares() && bracket.number == 1) {
    order.insert(order.begin(), plan.baseline().label);
  }
  return order;
}

double bracket_cost_s(const Run& run, const Bracket& bracket) {
  double seconds = 0;
  std::vector<std::string> sides;
  for (const auto& side : arm_order(run.plan(), bracket)) {
    seconds += arm_cost_s(run, side, bracket);
    add_once(sides, side);
  }
  // Each side tries the tool cases once, streamed and not. The sizes are those of a typical case.
  for (const auto& side : bracket.number == 1 ? sides : std::vector<std::string>()) {
    const Pace pace = pace_of(run, side, bracket.model);
    seconds +=
        2.0 * run.manifest.tool_cases * run.plan().tool_tries * (pace.prefill(100) + pace.decode(60, 300));
  }
  return seconds;
}

}  // namespace bracket
