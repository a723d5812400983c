#include "model/workload.hpp"

#include <fmt/core.h>

#include "util/units.hpp"

namespace bracket {

std::string level_name(const LoadLevel& level) {
  return level.is_open() ? fmt::format("{:g}/s", level.rate) : fmt::format("c{}", level.concurrency);
}

std::string lengths_name(const Workload& workload) {
  const LoadLevel level = workload.load.value_or(LoadLevel());
  if (level.replays) return "replay";
  const auto range = [](int least, int most) {
    return most > least ? fmt::format("{}-{}", least, most) : std::to_string(least);
  };
  const std::string name = fmt::format("pp{}+tg{}", range(workload.prompt, level.most_prompt),
                                       range(workload.generated, level.most_generated));
  return workload.depth == 0 ? name : fmt::format("{} @ d{}", name, workload.depth);
}

std::string workload_name(const Workload& workload) {
  if (workload.is_task())
    return workload.prompt == 0 ? workload.task
                                : fmt::format("{} @ {}", workload.task, format_tokens(workload.prompt));
  return (workload.load ? level_name(*workload.load) + " " : "") + lengths_name(workload);
}

}  // namespace bracket
