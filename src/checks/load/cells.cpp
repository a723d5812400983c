#include "checks/load/cells.hpp"

#include <cmath>
#include <memory>

#include "harness/offload.hpp"

namespace bracket {
namespace {

// A pass is one reading, which shows nothing of its own scatter, and how streams fall into batches adds some.
constexpr double k_assumed_load_noise = 0.08;

// Times are turned over, so that higher is better in every series.
std::optional<double> rate_of(const LoadResult& result, const Cell& cell) {
  if (cell.metric == Metric::throughput)
    return cell.unit == Unit::tokens_per_s ? result.tokens_per_s : result.requests_per_s;
  const Percentiles& times = cell.metric == Metric::ttft   ? result.ttft_ms
                             : cell.metric == Metric::tpot ? result.tpot_ms
                                                           : result.latency_ms;
  const auto time = cell.metric == Metric::latency_p90 ? times.p90 : times.p50;
  return time ? std::optional(1 / *time) : std::nullopt;
}

}  // namespace

LoadReadings::LoadReadings(const Run& run, const std::string& model) : m_run(run) {
  if (run.all<LoadPass>().empty() || !run.plan().compares()) return;
  const auto short_arms = short_of_offload(run, model);
  for (const auto& pass : run.all<LoadPass>()) {
    const Launch& launch = run.launch(pass.launch);
    if (launch.model != model || !pass.end || !pass.end->ended_early.empty() ||
        std::ranges::any_of(short_arms, [&](const auto& it) { return it.launch == pass.launch; }))
      continue;
    LoadResult result = sum_up_load({&pass}, {});
    result.side = launch.side;
    // With many failures, the others had the server to themselves.
    if (!result.is_spoilt() && 10 * result.failed <= result.sent())
      m_entries.push_back({&pass, std::move(result)});
  }
}

std::optional<double> LoadReadings::mean_tokens(const std::string& side, const Workload& workload) const {
  std::vector<double> means;
  for (const auto& [pass, result] : m_entries) {
    if (result.side != side || result.workload != workload) continue;
    if (!result.mean_tokens) return std::nullopt;
    means.push_back(*result.mean_tokens);
  }
  return mean(means);
}

LoadReadings::Likeness LoadReadings::likeness(const std::string& side, const Workload& workload) const {
  const Plan& plan = m_run.plan();
  bool is_forced = true;
  for (const auto& [pass, result] : m_entries) {
    if ((result.side != side && result.side != plan.baseline().label) || result.workload != workload)
      continue;
    if (pass->end->drafted && !load_of(workload).level.replays) return Likeness::drafted;
    is_forced &= pass->is_exact;
  }
  const auto old_tokens = mean_tokens(plan.baseline().label, workload);
  const auto new_tokens = mean_tokens(side, workload);
  if (!old_tokens || !new_tokens) return Likeness::uncounted;
  const bool differ = !is_forced && *old_tokens * *new_tokens > 0 &&
                      std::abs(*new_tokens / *old_tokens - 1) > plan.margin_pct / 200;
  return differ ? Likeness::other_lengths : Likeness::alike;
}

std::vector<Cell> LoadReadings::cells(const std::string& side, const Workload& workload) const {
  const Likeness how = likeness(side, workload);
  const bool has_tail = std::ranges::any_of(m_entries, [&](const Entry& it) {
    return it.result.workload == workload && it.result.side == side && it.result.latency_ms.p90;
  });
  std::vector<Cell> cells;
  for (const Metric metric :
       {Metric::throughput, Metric::latency, Metric::latency_p90, Metric::ttft, Metric::tpot}) {
    if (metric == Metric::tpot && (how == Likeness::uncounted || load_of(workload).level.most_generated == 1))
      continue;
    if (metric == Metric::latency_p90 && !has_tail) continue;
    const bool is_rate = metric == Metric::throughput;
    // An open loop's throughput is the rate that it was given, and shorter replies end sooner on any build.
    const bool gates = how == Likeness::alike
                           ? metric == Metric::latency || (is_rate && !load_of(workload).level.is_open())
                           : how == Likeness::other_lengths && metric == Metric::tpot;
    cells.push_back(
        {.side = side,
         .workload = workload,
         .metric = metric,
         .unit = !is_rate                     ? Unit::ms
                 : how == Likeness::uncounted ? Unit::requests_per_s
                                              : Unit::tokens_per_s,
         .higher_is_better = is_rate,
         .gated = gates,
         .in_history = gates,
         .caption = ", under load (times are medians, but for p90)",
         .unranked_because = metric == Metric::latency && !gates
                                 ? "its replies under load were not the same work as the baseline's"
                                 : "",
         .verdict = CellVerdict::inconclusive});
  }
  return cells;
}

std::vector<Reading> LoadReadings::of(int launch, const Cell& cell) const {
  std::vector<Reading> readings;
  for (const auto& [pass, result] : m_entries) {
    const auto rate =
        pass->launch == launch && pass->workload == cell.workload ? rate_of(result, cell) : std::nullopt;
    if (rate && *rate > 0 && std::isfinite(*rate)) readings.push_back({pass->repetition, std::log(*rate)});
  }
  return readings;
}

std::vector<CellSource> load_cells(const Run& run, const std::string& model, const Strings& sides) {
  if (!run.plan().compares()) return {};
  const auto readings = std::make_shared<LoadReadings>(run, model);
  std::vector<CellSource> sources;
  for (const auto& side : sides) {
    for (const auto& workload : workloads_of(run, model, k_load)) {
      for (const Cell& cell : readings->cells(side, workload))
        sources.push_back({.cell = cell,
                           .readings = [=](int launch) { return readings->of(launch, cell); },
                           .least_noise = k_assumed_load_noise});
    }
  }
  return sources;
}

int gated_load_cells(const Run& run, const std::string& model, const std::string& /*side*/) {
  int cells = 0;
  for (const auto& workload : workloads_of(run, model, k_load))
    cells += load_of(workload).level.is_open() ? 1 : 2;
  return cells;
}

}  // namespace bracket
