#include "check/costs.hpp"

#include <algorithm>

#include <cmath>
#include "stats/statistics.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

constexpr int k_typical_replay = 50;  // requests
constexpr int k_typical_task = 200;   // tokens

Pace pace_of(const Run& run, const std::string& side, const std::string& model) {
  const ServerInfo* info = find_server_info(run, side, model);
  return info == nullptr ? Pace() : info->pace;
}

// A guess, since how well the server batches is what the level will show.
double level_cost_s(const Pace& pace, const Workload& workload, const LoadSettings& load) {
  const LoadLevel& level = *workload.load;
  const double prefill_s =
      pace.prefill(level.replays ? k_typical_task : (workload.prompt + level.most_prompt) / 2.0);
  const double decode_s = pace.decode(
      level.replays ? k_typical_task : (workload.generated + level.most_generated) / 2.0, workload.prompt);
  const double streams = std::max(level.concurrency, 1);
  const double each_s = level.is_open() ? 1 / level.rate : prefill_s + decode_s / std::sqrt(streams);
  const double all_s =
      load.requests || !load.duration_s ? load.requests.value_or(k_typical_replay) * each_s : HUGE_VAL;
  return std::min(all_s, load.duration_s.value_or(HUGE_VAL) + (streams * prefill_s + decode_s) / 2);
}

bool is_arm_of(const Launch& launch, const std::string& side, const std::string& model) {
  return launch.purpose == Purpose::arm && launch.bracket != k_cases_bracket && launch.side == side &&
         launch.model == model;
}

}  // namespace

double arm_overhead_s(const Run& run, const std::string& side, const std::string& model) {
  const Plan& plan = run.plan();
  const double sharing = plan.interleave ? 2 : 1;
  // An interleaved arm waits for the other sides, so there it is the round's overhead that is shared out.
  const auto last = std::find_if(run.launches.rbegin(), run.launches.rend(),
                                 [&](const Launch& it) { return it.end && is_arm_of(it, side, model); });
  if (last == run.launches.rend()) {
    const Pace pace = pace_of(run, side, model);
    const auto& sizes = plan.checks(model).speed.prompt_tokens;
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
  const auto take_off = [&](const auto& records) {
    for (const auto& record : records) overhead -= is_part(run.launch(record.launch)) ? record.cost_s : 0;
  };
  take_off(run.samples);
  take_off(run.trials);
  take_off(run.observations);
  take_off(run.cache_turns);
  take_off(run.growths);
  for (const auto& pass : run.load_passes)
    overhead -= pass.end && is_part(run.launch(pass.launch)) ? pass.end->cost_s : 0;
  return (std::max(overhead, 0.0) + plan.cooldown_s) / sharing;
}

double request_cost_s(const Run& run, const std::string& side, const std::string& model,
                      const Workload& workload) {
  std::vector<double> costs;
  for (const auto& sample : run.samples) {
    if (sample.workload == workload && is_arm_of(run.launch(sample.launch), side, model))
      costs.push_back(sample.cost_s);
  }
  for (const auto& pass : run.load_passes) {
    if (pass.workload == workload && pass.end && is_arm_of(run.launch(pass.launch), side, model))
      costs.push_back(pass.end->cost_s);
  }
  if (!costs.empty()) return mean(costs);
  const Pace pace = pace_of(run, side, model);
  if (workload.load) return level_cost_s(pace, workload, run.plan().checks(model).load);
  const double depth_share_s = pace.prefill(workload.depth) / run.plan().checks(model).speed.repetitions;
  return depth_share_s +
         pace.prefill(std::max(workload.prompt, workload.is_task() ? k_typical_task : 0), workload.depth) +
         pace.decode(workload.generated, workload.depth + workload.prompt);
}

double arm_cost_s(const Run& run, const std::string& side, const Bracket& bracket) {
  double seconds = arm_overhead_s(run, side, bracket.model);
  for (const auto& batch : bracket.batches)
    seconds += batch.repetitions * request_cost_s(run, side, bracket.model, batch.workload);
  return seconds;
}

double bracket_cost_s(const Run& run, const Bracket& bracket) {
  double seconds = 0;
  std::map<std::string, double> arm_costs;
  for (const auto& group : launch_order(run.plan(), bracket)) {
    for (const auto& side : group) {
      if (!arm_costs.contains(side)) arm_costs[side] = arm_cost_s(run, side, bracket);
      seconds += arm_costs[side];
    }
  }
  if (bracket.number != 1 || has_cases_bracket(run.plan())) return seconds;
  // What each side does once. The sizes are typical ones.
  const CheckPlan& checks = run.plan().checks(bracket.model);
  for (const auto& [side, cost_s] : arm_costs) {
    const Pace pace = pace_of(run, side, bracket.model);
    seconds += 2.0 * checks.tool_cases * checks.tool_tries * (pace.prefill(100) + pace.decode(60, 300));
    if (checks.includes(Check::api)) seconds += 100 * (pace.prefill(40) + pace.decode(4, 0));
    if (checks.includes(Check::cache)) seconds += pace.prefill(3000) + pace.decode(30, 2000);
    if (checks.includes(Check::recall)) seconds += pace.prefill(5000) + pace.decode(400, 500);
    seconds += checks.memory.growth_prompts * pace.prefill(1024);
  }
  return seconds;
}

}  // namespace bracket
