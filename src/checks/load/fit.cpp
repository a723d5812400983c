#include <cmath>

#include "checks/load/load.hpp"
#include "harness/costs.hpp"
#include "harness/prompt_settings.hpp"

namespace bracket {
namespace {

constexpr int k_smallest_default = 64;
constexpr int k_typical_replay_requests = 50;
constexpr int k_typical_replay_tokens = 200;

std::vector<LoadLevel> levels_of(const LoadSettings& load) {
  if (load.rates.empty())
    return mapped(load.concurrency, [](int streams) { return LoadLevel{.concurrency = streams}; });
  return mapped(load.rates, [](double rate) { return LoadLevel{.rate = rate}; });
}

}  // namespace

void add_load_levels(Schedule& schedule, const Plan& plan, const CheckPlan& checks, int context) {
  const auto& load = checks.settings.get<LoadSettings>();
  const auto& given = checks.settings.get<PromptSettings>();
  const bool replays = !load.replay.empty();
  std::vector<TokenRange> prompts = replays ? std::vector{TokenRange()} : load.prompts;
  const auto fits = [&](int prompt) { return load.shared_prefix + prompt + load.generated.most < context; };
  if (int& size = prompts[0].most; !replays && !load.prompts_given && !fits(size)) {
    while (!fits(size) && size > k_smallest_default) size /= 2;
    prompts[0].least = size;
    schedule.notes.push_back(fmt::format(
        "shrank the load's default prompt to {} tokens, to fit the context of {}", size, context));
  }
  // Interleaved, each side goes first once.
  const int repetitions = given.repetitions_given && !checks.includes("speed") ? given.repetitions
                          : plan.interleave || schedule.interleaves            ? 2
                                                                               : 1;
  std::vector<Batch> batches;
  for (const TokenRange& prompt : prompts) {
    for (LoadLevel level : levels_of(load)) {
      level.most_prompt = prompt.most;
      level.most_generated = load.generated.most;
      level.replays = replays;
      const Workload workload =
          load_workload({prompt.least, load.generated.least, load.shared_prefix, level});
      if (!replays && !fits(prompt.most)) {
        schedule.too_long.push_back(workload);
        break;
      }
      batches.push_back({workload, repetitions});
    }
  }
  schedule.batches.insert(schedule.batches.begin(), batches.begin(), batches.end());
}

double level_cost_s(const Run& run, const std::string& side, const std::string& model,
                    const Workload& workload) {
  std::vector<double> costs;
  for (const LoadPass* pass : records_of<LoadPass>(run, model)) {
    if (pass->workload == workload && pass->end && is_arm_of(run.launch(pass->launch), side, model))
      costs.push_back(pass->end->cost_s);
  }
  if (!costs.empty()) return mean(costs);
  const Pace pace = pace_of(run, side, model);
  const auto& load = run.plan().checks(model).settings.get<LoadSettings>();
  const auto& [prompt, generated, shared_prefix, level] = load_of(workload);
  const double prefill_s =
      pace.prefill(level.replays ? k_typical_replay_tokens : (prompt + level.most_prompt) / 2.0);
  const double decode_s =
      pace.decode(level.replays ? k_typical_replay_tokens : (generated + level.most_generated) / 2.0, prompt);
  const double streams = std::max(level.concurrency, 1);
  const double each_s = level.is_open() ? 1 / level.rate : prefill_s + decode_s / std::sqrt(streams);
  const double all_s = load.requests || !load.duration_s
                           ? load.requests.value_or(k_typical_replay_requests) * each_s
                           : HUGE_VAL;
  return std::min(all_s, load.duration_s.value_or(HUGE_VAL) + (streams * prefill_s + decode_s) / 2);
}

}  // namespace bracket
