#include <cmath>

#include "judge/assess.hpp"

namespace bracket {
namespace {

constexpr double k_busy_cores = 0.3;
constexpr double k_steal_pct = 1;
constexpr double k_hot_gpu_c = 83;
constexpr double k_gpu_warming_c = 10;
constexpr double k_gpu_clock_share = 0.95;
constexpr double k_paging_faults = 1000;
constexpr double k_swapped_mib = 16;

using Arms = std::vector<const Launch*>;

// One gauge over the arms.
struct Range {
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  std::vector<int> over;  // launches at or above the threshold
};

template <class Gauge>
Range range_of(const Arms& arms, Gauge Conditions::*gauge, double threshold) {
  Range range;
  for (const Launch* arm : arms) {
    const std::optional<double> value = arm->end->conditions.*gauge;
    if (!value) continue;
    range.least = std::min(range.least, *value);
    range.most = std::max(range.most, *value);
    if (*value >= threshold) range.over.push_back(arm->id);
  }
  return range;
}

Strings disturbances(const Assessment& assessment, const Arms& arms) {
  Strings seen;
  if (const Range load = range_of(arms, &Conditions::other_cores, k_busy_cores); !load.over.empty()) {
    seen.push_back(fmt::format("other processes kept up to {:.1f} cores busy ({})", load.most,
                               assessment.arm_names(load.over)));
  }
  if (const Range steal = range_of(arms, &Conditions::steal_pct, k_steal_pct); !steal.over.empty()) {
    seen.push_back(fmt::format("the hypervisor stole up to {:.0f}% of the CPU ({})", steal.most,
                               assessment.arm_names(steal.over)));
  }
  if (const Range heat = range_of(arms, &Conditions::gpu_temperature_c, k_hot_gpu_c);
      !heat.over.empty() || heat.most - heat.least >= k_gpu_warming_c) {
    seen.push_back(fmt::format("the GPU ran at {:.0f} to {:.0f} C (try --cooldown)", heat.least, heat.most));
  }
  if (const Range clock = range_of(arms, &Conditions::gpu_clock_mhz, HUGE_VAL);
      clock.least < k_gpu_clock_share * clock.most) {
    seen.push_back(
        fmt::format("the GPU's clock moved between {:.0f} and {:.0f} MHz", clock.least, clock.most));
  }
  std::vector<int> shared;
  Strings others;
  for (const Launch* arm : arms) {
    for (const auto& process : arm->end->conditions.other_gpu_processes) {
      add_once(shared, arm->id);
      add_once(others, process.substr(0, process.rfind(" (pid")));
    }
  }
  if (!others.empty())
    seen.push_back(
        fmt::format("{} also used the GPU ({})", join(others, ", "), assessment.arm_names(shared)));
  return seen;
}

void check_memory(const Assessment& assessment, const Arms& arms) {
  std::vector<int> paged = range_of(arms, &Conditions::major_faults, k_paging_faults).over;
  for (const int launch : range_of(arms, &Conditions::swapped_mib, k_swapped_mib).over)
    add_once(paged, launch);
  if (paged.empty()) return;
  std::ranges::sort(paged);
  const bool interleaved = assessment.run.launch(paged.front()).is_interleaved;
  assessment.warn(
      interleaved ? FindingCode::crowded_out : FindingCode::paging,
      "in {} a server was swapped out, or read its model from disk while it worked. {}",
      assessment.arm_names(paged),
      interleaved ? "One may be pushing the other out of memory; " + how_not_to_interleave(assessment.plan())
                  : "The model may not fit in memory");
}

}  // namespace

void assess_conditions(const Assessment& assessment) {
  const Arms arms = filtered(launches_of(assessment.run, assessment.model, Purpose::arm),
                             [](const Launch* it) { return it->end.has_value(); });
  const auto& cells = assessment.report.cells;
  if (std::ranges::none_of(cells, [&](const Cell& cell) { return cell.model == assessment.model; })) return;
  check_memory(assessment, arms);

  Strings seen = disturbances(assessment, arms);
  const bool undecided = std::ranges::any_of(cells, [&](const Cell& cell) {
    return cell.model == assessment.model && cell.gated && cell.verdict == CellVerdict::inconclusive &&
           cell.interval_pct && !assessment.has_failed(cell.side);
  });
  // Most machines scale their clocks, so that is only worth a word when there is noise to explain.
  Strings governors;
  for (const Launch* arm : arms) {
    if (!arm->end->conditions.governor.empty()) add_once(governors, arm->end->conditions.governor);
  }
  if (governors.size() > 1 || (undecided && !governors.empty() && governors[0] != "performance")) {
    seen.push_back(
        fmt::format("the CPU governor was {}, where performance is steadier", join(governors, ", then ")));
  }
  if (!seen.empty()) {
    assessment.warn(FindingCode::disturbed, "the machine was not quiet: " + join(seen, "; "));
  } else if (undecided) {
    assessment.inform(FindingCode::disturbance_unseen,
                      "no disturbance was seen on this machine (other load, CPU steal, governor, GPU)");
  }
}

}  // namespace bracket
