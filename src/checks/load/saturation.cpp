#include <cmath>

#include "checks/load/results.hpp"

namespace bracket {
namespace {

using Levels = std::vector<const LoadResult*>;

constexpr double k_least_gain = 0.1;
constexpr int k_fewest_requests = 3;

std::string name_of(const LoadResult& level) {
  return load_of(level.workload).level.name();
}

double throughput(const LoadResult& level) {
  return level.tokens_per_s.value_or(level.requests_per_s.value_or(0));
}

double gain(const LoadResult& lower, const LoadResult& higher) {
  return throughput(higher) / throughput(lower) - 1;
}

// Between levels that lie close together, half of the added load is gain enough.
bool helps(const LoadResult& lower, const LoadResult& higher) {
  const double added =
      1.0 * load_of(higher.workload).level.concurrency / load_of(lower.workload).level.concurrency - 1;
  return gain(lower, higher) >= std::min(k_least_gain, added / 2);
}

void judge_closed_loop(Saturation& saturation, const Levels& sound, const LoadResult* failing) {
  for (const LoadResult* level : sound) {
    if (level->completed >= k_fewest_requests && throughput(*level) > 0) continue;
    saturation.reason = fmt::format(
        "cannot tell where more load stops helping: {} has too few usable requests", name_of(*level));
    return;
  }
  auto knee = sound.begin();
  while (std::any_of(knee + 1, sound.end(), [&](const LoadResult* it) { return helps(**knee, *it); })) ++knee;
  if (knee + 1 == sound.end() && failing == nullptr) {
    saturation.reason =
        fmt::format("more load still helps at {}, the highest level; try higher ones", name_of(**knee));
    return;
  }
  saturation.level = load_of((*knee)->workload).level;
  saturation.reason = fmt::format("more load stops helping at {}: ", name_of(**knee));
  if (knee + 1 == sound.end()) {
    saturation.reason += "requests fail at " + name_of(*failing);
    return;
  }
  const LoadResult& best = **std::max_element(
      knee + 1, sound.end(), [](const auto* a, const auto* b) { return throughput(*a) < throughput(*b); });
  // Streams that add no throughput must be waiting. If they are not, they were idle for much of the level.
  if (const double more =
          1.0 * load_of(best.workload).level.concurrency / load_of((*knee)->workload).level.concurrency;
      best.stream_seconds / best.sent() <
      std::sqrt(more) / (1 + k_least_gain) * (*knee)->stream_seconds / (*knee)->sent()) {
    saturation.level.reset();
    saturation.reason = fmt::format(
        "cannot tell where more load stops helping: {} did not keep its streams busy; give a longer "
        "--duration",
        name_of(best));
    return;
  }
  saturation.reason += fmt::format("the best higher level, {}, changes throughput by {:+.0f}%", name_of(best),
                                   100 * gain(**knee, best));
  if (const auto before = (*knee)->latency_ms.p50, after = best.latency_ms.p50; before > 0.0 && after)
    saturation.reason += fmt::format(" and latency by {:+.0f}%", 100 * (*after / *before - 1));
}

void judge_open_loop(Saturation& saturation, const Levels& levels) {
  const auto is_swamped = [](const LoadResult* it) { return it->fails_often() || it->keeps_up == false; };
  const auto swamped = std::ranges::find_if(levels, is_swamped);
  const std::string trouble =
      swamped == levels.end()
          ? ""
          : fmt::format("{} at {}", (*swamped)->keeps_up == false ? "a queue builds up" : "requests fail",
                        name_of(**swamped));
  if (swamped == levels.begin()) {
    saturation.reason = trouble + ", the lowest level; try lower ones";
    return;
  }
  const LoadResult& last = **(swamped - 1);
  if (!last.keeps_up) {
    saturation.reason =
        fmt::format("{}cannot tell whether the server keeps up with {}; give a longer --duration",
                    trouble.empty() ? "" : trouble + ", but ", name_of(last));
  } else if (swamped == levels.end()) {
    saturation.reason =
        fmt::format("the server keeps up with {}, the highest level; try higher ones", name_of(last));
  } else if (std::any_of(swamped, levels.end(),
                         [&](const auto* it) { return !is_swamped(it) && it->keeps_up; })) {
    saturation.reason =
        fmt::format("cannot tell where more load stops helping: {}, but not at a higher level", trouble);
  } else {
    saturation.level = load_of(last.workload).level;
    saturation.reason = fmt::format("more load stops helping at {}: {}", name_of(last), trouble);
  }
}

}  // namespace

Saturation find_saturation(const Levels& levels) {
  const LoadResult& first = *levels.front();
  Saturation saturation{first.model, first.side, load_of(first.workload).lengths()};
  const auto failing = std::ranges::find_if(levels, [](const LoadResult* it) { return it->fails_often(); });
  if (load_of(first.workload).level.is_open())
    judge_open_loop(saturation, levels);
  else if (failing == levels.begin())
    saturation.reason = fmt::format("requests fail at {}, the lowest level", name_of(first));
  else
    judge_closed_loop(saturation, {levels.begin(), failing}, failing == levels.end() ? nullptr : *failing);
  return saturation;
}

}  // namespace bracket
