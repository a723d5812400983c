#include "checks/load/fit.hpp"

#include <fmt/core.h>

namespace bracket {
namespace {

constexpr int k_smallest_default = 64;

std::vector<LoadLevel> levels_of(const LoadSettings& load) {
  std::vector<LoadLevel> levels;
  levels.reserve(load.concurrency.size() + load.rates.size());
  for (const int streams : load.concurrency) levels.push_back({.concurrency = streams});
  for (const double rate : load.rates) levels.push_back({.rate = rate});
  return levels;
}

}  // namespace

void add_load_levels(Schedule& schedule, const Plan& plan, int context) {
  const CheckPlan& checks = plan.checks(schedule.model);
  if (!checks.includes(Check::load)) return;
  const LoadSettings& load = checks.load;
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
  const int repetitions = checks.speed.repetitions_given && !checks.includes(Check::speed)
                              ? checks.speed.repetitions
                          : plan.interleave ? 2
                                            : 1;
  std::vector<Batch> batches;
  for (const TokenRange& prompt : prompts) {
    for (LoadLevel level : levels_of(load)) {
      level.most_prompt = prompt.most;
      level.most_generated = load.generated.most;
      level.replays = replays;
      const Workload workload{prompt.least, load.generated.least, load.shared_prefix, "", level};
      if (!replays && !fits(prompt.most)) {
        schedule.too_long.push_back(workload);
        break;
      }
      batches.push_back({workload, repetitions});
    }
  }
  schedule.batches.insert(schedule.batches.begin(), batches.begin(), batches.end());
}

}  // namespace bracket
