#include "check/traces.hpp"

#include <cmath>

#include "verdict/cells.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_points = 1500;

void add_samples(Trace& trace, const Run& run) {
  for (const auto& sample : run.samples) {
    if (sample.validity != Validity::valid || !trace.workload.covers(sample.workload) ||
        run.launch(sample.launch).model != trace.model)
      continue;
    if (const auto rate = rate_of(sample, trace.metric); rate && std::isfinite(*rate))
      trace.points.push_back({sample.at_s, *rate, sample.launch});
  }
  trace.requests = trace.points.size();
}

void add_load_requests(Trace& trace, const Run& run) {
  const auto is_part = [&](const LoadPass& pass) {
    return pass.workload == trace.workload && run.launch(pass.launch).model == trace.model;
  };
  std::size_t sent = 0;
  for (const auto& pass : run.load_passes) sent += is_part(pass) ? pass.requests.size() : 0;
  const std::size_t stride = sent / k_most_points + 1;
  for (const auto& pass : run.load_passes) {
    if (!is_part(pass)) continue;
    for (const auto& it : pass.requests) {
      if (it.outcome == LoadOutcome::completed && trace.requests++ % stride == 0)
        trace.points.push_back({pass.at_s + it.due_s, it.total_ms, pass.launch});
    }
  }
}

}  // namespace

std::vector<Trace> traces_of(const Run& run, const Report& report) {
  std::vector<Trace> traces;
  const auto trace_for = [&](const std::string& model, const Workload& workload, Metric metric) -> Trace& {
    const auto found = std::ranges::find_if(traces, [&](const Trace& it) {
      return it.model == model && it.metric == metric && it.workload == workload;
    });
    return found == traces.end() ? traces.emplace_back(Trace{model, workload, metric}) : *found;
  };
  for (const auto& cell : report.cells) {
    const bool is_drawn = cell.workload.is_task()
                              ? cell.workload.is_total() && cell.metric == Metric::decode
                              : cell.metric == Metric::prefill || cell.metric == Metric::decode ||
                                    cell.metric == Metric::latency;
    if (!is_drawn) continue;
    auto& levels = trace_for(cell.model, cell.workload, cell.metric).old_arms;
    levels.insert(levels.end(), cell.old_arms.begin(), cell.old_arms.end());
  }
  for (const auto& level : report.load) trace_for(level.model, level.workload, Metric::latency);
  for (auto& trace : traces) trace.workload.load ? add_load_requests(trace, run) : add_samples(trace, run);
  std::erase_if(traces, [](const Trace& it) { return it.points.empty(); });
  return traces;
}

}  // namespace bracket
