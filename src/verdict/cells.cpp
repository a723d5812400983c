#include "verdict/cells.hpp"

#include <algorithm>
#include <cmath>

#include "check/offload.hpp"
#include "checks/load/cells.hpp"
#include "checks/spec/cells.hpp"
#include "model/order.hpp"
#include "stats/statistics.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

// How far one reply's rate may lie off through its text alone, until brackets have shown it.
constexpr double k_assumed_text_noise = 0.15;

// A pass is one reading, which shows nothing of its own scatter, and how streams fall into batches adds some.
constexpr double k_assumed_load_noise = 0.08;

struct Series {
  Cell cell;
  std::vector<ArmReadings> arms;
  int last_bracket = 0;
};

double shown(const Cell& cell, double log_rate) {
  return std::exp(cell.higher_is_better ? log_rate : -log_rate);
}

double shown_pct(const Cell& cell, double log_change) {
  return 100 * (shown(cell, log_change) - 1);
}

SamplesByLaunch usable_samples(const Run& run, const std::string& model) {
  SamplesByLaunch samples(run.launches.size());
  for (const auto& sample : run.samples) {
    if (sample.validity == Validity::valid)
      samples[static_cast<std::size_t>(sample.launch)].push_back(&sample);
  }
  for (const auto& arm : short_of_offload(run, model)) samples[static_cast<std::size_t>(arm.launch)].clear();
  return samples;
}

void collect(Series& series, const Run& run, const std::vector<const Launch*>& arms,
             const SamplesByLaunch& samples, const TaskReadings& tasks, const LoadReadings& levels) {
  const Workload& workload = series.cell.workload;
  const double text_variance = workload.is_task() && series.cell.metric != Metric::prefill
                                   ? tasks.text_variance(series.cell.side, workload)
                                   : 0;
  for (std::size_t position = 0; position < arms.size(); ++position) {
    const Launch& launch = *arms[position];
    ArmReadings arm{launch.id, launch.bracket, static_cast<double>(position),
                    launch.side == series.cell.side};
    if (!arm.is_new && launch.side != run.plan().baseline().label) continue;
    // Interleaved, the baseline counts only where it was up together with this candidate.
    const auto is_partner = [&](std::size_t at) {
      return at < arms.size() && arms[at]->group == launch.group && arms[at]->side == series.cell.side;
    };
    if (!arm.is_new && run.plan().interleave && !is_partner(position - 1) && !is_partner(position + 1))
      continue;
    for (const Sample* sample : samples[static_cast<std::size_t>(launch.id)]) {
      const auto rate = !workload.is_task() && sample->workload == workload
                            ? rate_of(*sample, series.cell.metric)
                            : std::nullopt;
      if (rate && *rate > 0 && std::isfinite(*rate))
        arm.readings.push_back({sample->repetition, std::log(*rate)});
    }
    if (workload.is_task()) arm.readings = tasks.of(launch.id, workload, series.cell.metric);
    if (workload.load) arm.readings = levels.of(launch.id, series.cell);
    arm.resumes = resumes_before(run, launch.id);
    arm.text_variance = text_variance / 2;
    if (arm.readings.empty()) continue;
    if (arm.is_new) series.last_bracket = arm.bracket;
    series.arms.push_back(std::move(arm));
  }
  if (series.last_bracket == 0) return;
  // The old side may have gone on for the sake of another candidate.
  std::erase_if(series.arms, [&](const ArmReadings& arm) { return arm.bracket > series.last_bracket; });
  if (run.plan().interleave) return;
  // Old arms around other candidates would vouch for a steadiness that this one's few arms have not shown.
  std::vector<ArmReadings> near;
  const auto is_new = [&](std::size_t at) { return at < series.arms.size() && series.arms[at].is_new; };
  for (std::size_t i = 0; i < series.arms.size(); ++i) {
    if (run.plan().sides.size() == 2 || is_new(i - 1) || is_new(i) || is_new(i + 1))
      near.push_back(series.arms[i]);
  }
  series.arms = std::move(near);
}

Evidence evidence_until(const Series& series, int bracket, bool interleaved) {
  const auto end =
      std::ranges::find_if(series.arms, [&](const ArmReadings& arm) { return arm.bracket > bracket; });
  const std::span<const ArmReadings> arms(series.arms.data(),
                                          static_cast<std::size_t>(end - series.arms.begin()));
  return interleaved ? paired_evidence(arms) : bracketed_evidence(arms);
}

void describe_arms(Series& series) {
  Cell& cell = series.cell;
  const double noise = request_noise(series.arms);
  for (const auto& arm : series.arms)
    (arm.is_new ? cell.new_arms : cell.old_arms).push_back(shown(cell, level_of(arm, noise)));
  if (!cell.old_arms.empty()) cell.old_value = mean(cell.old_arms);
  if (!cell.new_arms.empty()) cell.new_value = mean(cell.new_arms);
  std::map<int, std::vector<double>> by_resumes;
  for (const auto& arm : series.arms) {
    if (!arm.is_new) by_resumes[arm.resumes].push_back(shown(cell, level_of(arm, noise)));
  }
  for (const auto& [resumes, levels] : by_resumes) {
    const auto [least, most] = std::ranges::minmax_element(levels);
    if (levels.size() > 1)
      cell.drift_pct = std::max(cell.drift_pct.value_or(0), 100 * (*most - *least) / mean(levels));
  }
}

void describe_decision(Cell& cell, const Evidence& evidence, const Decision& decision) {
  cell.old_value = shown(cell, evidence.old_level);
  cell.new_value = shown(cell, evidence.new_level);
  cell.delta_pct = shown_pct(cell, evidence.delta());
  cell.interval_pct = {shown_pct(cell, evidence.delta() - decision.half_width),
                       shown_pct(cell, evidence.delta() + decision.half_width)};
  std::sort(cell.interval_pct->begin(), cell.interval_pct->end());
  if (cell.drift_pct) cell.within_drift = std::abs(*cell.delta_pct) <= *cell.drift_pct + 1e-9;
  cell.verdict = decision.verdict;
  cell.settled = decision.settled;
  cell.brackets = evidence.brackets;
  for (const auto& [launch, offset] : evidence.set_aside) cell.set_aside[launch] = shown_pct(cell, offset);
  cell.stalls = evidence.stalls;
  cell.unsteady = evidence.unsteady;
  cell.leans = decision.leans;
  cell.detectable_pct = std::abs(shown_pct(cell, -decision.detectable));
  cell.gain = {evidence.delta(), decision.half_width, decision.alarm_width};
  cell.brackets_needed = decision.brackets_needed;
  if (evidence.brackets > 2)
    cell.noise_ratio = evidence.request_noise / std::sqrt(std::max(evidence.spread - evidence.floor, 1e-12));
}

bool is_decode_gated(const Run& run, const std::string& side, const std::string& model) {
  return !drafts(run, side, model) && !drafts(run, run.plan().baseline().label, model);
}

int count_batches(const Schedule& schedule, const Workload& workload) {
  return static_cast<int>(
      std::ranges::count_if(schedule.batches, [&](const Batch& it) { return workload.covers(it.workload); }));
}

// The tasks under a total share one cell's part of the false alarms.
int count_gated_cells(const Run& run) {
  int cells = 0;
  for (const auto& schedule : run.schedules) {
    const auto workloads = cell_workloads(schedule);
    for (std::size_t i = 1; i < run.plan().sides.size(); ++i) {
      const int rates = is_decode_gated(run, run.plan().sides[i].label, schedule.model) ? 2 : 1;
      for (const auto& workload : workloads)
        cells += workload.load         ? (workload.load->is_open() ? 1 : 2)
                 : workload.is_total() ? 2
                 : workload.is_task()  ? 0
                                       : rates;
    }
  }
  return cells;
}

Rules rules_for(const Workload& workload, const Schedule& schedule, Rules rules) {
  if (workload.load) rules.assumed_noise = k_assumed_load_noise;
  if (!workload.is_task()) return rules;
  const int tasks = count_batches(schedule, workload.total());
  if (!workload.is_total()) rules.gated_cells *= tasks;
  rules.assumed_noise =
      std::max(rules.assumed_noise, k_assumed_text_noise / std::sqrt(workload.is_total() ? tasks : 1));
  return rules;
}

// Only cells with the same kind of noise can lend it to each other.
bool can_lend(const Cell& peer, const Cell& cell) {
  // A level's throughput and latency are one fact told twice.
  if (cell.workload.load) return peer.gated && peer.workload.load && peer.workload != cell.workload;
  if (cell.workload.is_speed()) return peer.gated && peer.workload.is_speed();
  return peer.workload.is_task() && !peer.workload.is_total() && !cell.workload.is_total();
}

void judge(std::vector<Series>& all, const Plan& plan, const Schedule& schedule, const Rules& rules) {
  std::vector<int> looks;
  for (const auto& series : all) add_once(looks, series.last_bracket);
  for (const int look : looks) {
    std::vector<Evidence> evidence;
    evidence.reserve(all.size());
    for (const auto& series : all) evidence.push_back(evidence_until(series, look, plan.interleave));
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i].last_bracket != look || evidence[i].brackets == 0) continue;
      std::vector<const Evidence*> peers;
      for (std::size_t j = 0; j < all.size(); ++j) {
        if (j != i && can_lend(all[j].cell, all[i].cell) && evidence[j].brackets > 0)
          peers.push_back(&evidence[j]);
      }
      describe_decision(all[i].cell, evidence[i],
                        decide(evidence[i], peers, rules_for(all[i].cell.workload, schedule, rules)));
    }
  }
}

std::vector<Cell> empty_cells(const Workload& workload, bool compares, bool decode_gated) {
  std::vector<Cell> cells;
  for (const Metric metric : {Metric::prefill, Metric::decode, Metric::ttft, Metric::request}) {
    if (workload.is_task() && metric != Metric::decode && (!workload.is_total() || metric == Metric::ttft))
      continue;
    const bool is_rate = metric == Metric::prefill || metric == Metric::decode;
    const bool gates = workload.is_task()
                           ? workload.is_total() && metric == Metric::decode
                           : metric == Metric::prefill || (metric == Metric::decode && decode_gated);
    cells.push_back({.workload = workload,
                     .metric = metric,
                     .unit = is_rate                  ? "tokens/s"
                             : metric == Metric::ttft ? "ms"
                                                      : "s",
                     .higher_is_better = is_rate,
                     .gated = compares && gates,
                     .verdict = compares ? std::optional(CellVerdict::inconclusive) : std::nullopt});
  }
  return cells;
}

}  // namespace

std::optional<double> rate_of(const Sample& sample, Metric metric) {
  switch (metric) {
    case Metric::prefill:
      return 1000 * sample.prompt_n / sample.prompt_ms;
    case Metric::decode:
      return 1000 * (sample.predicted_n - 1.0) / sample.predicted_ms;  // timed from the first token
    case Metric::ttft:
      return sample.first_token_ms ? std::optional(1 / *sample.first_token_ms) : std::nullopt;
    case Metric::request:
      return 1000 / sample.total_ms;
    default:
      return std::nullopt;
  }
}

bool drafts(const Run& run, const std::string& side, const std::string& model) {
  return std::ranges::any_of(run.samples, [&](const Sample& sample) {
    return sample.drafts().drafted > 0 && run.launch(sample.launch).side == side &&
           run.launch(sample.launch).model == model;
  });
}

std::vector<Cell> cells_of(const Run& run, const std::string& model, CellsWanted wanted) {
  const Plan& plan = run.plan();
  const Schedule* schedule = find_schedule(run, model);
  if (schedule == nullptr) return {};
  const auto arms = launches_of(run, model, Purpose::arm);
  const auto samples = usable_samples(run, model);
  const TaskReadings tasks(run, model, samples);
  const LoadReadings levels(run, model);
  const Rules rules{plan.margin_pct, count_gated_cells(run), !plan.brackets};

  std::vector<Cell> cells;
  for (std::size_t i = plan.compares() ? 1 : 0; i < plan.sides.size(); ++i) {
    const std::string& side = plan.sides[i].label;
    if (find_server_info(run, side, model) == nullptr) continue;
    const bool decode_gated = is_decode_gated(run, side, model);
    std::vector<Series> all;
    for (const auto& workload : cell_workloads(*schedule)) {
      for (auto& cell : workload.load ? levels.cells(side, workload)
                                      : empty_cells(workload, plan.compares(), decode_gated)) {
        if (wanted == CellsWanted::gated && !cell.gated) continue;
        cell.model = model;
        cell.side = side;
        Series& series = all.emplace_back(Series{std::move(cell)});
        collect(series, run, arms, samples, tasks, levels);
        describe_arms(series);
      }
    }
    if (plan.compares()) judge(all, plan, *schedule, rules);
    for (auto& series : all) cells.push_back(std::move(series.cell));
  }
  return cells;
}

}  // namespace bracket
