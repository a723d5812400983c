#include <cmath>

#include "base/units.hpp"
#include "checks/speed/speed.hpp"
#include "harness/prompt_settings.hpp"
#include "harness/timed_sample.hpp"

namespace bracket {
namespace {

std::vector<Reading> readings_of(const std::vector<const Sample*>& samples, const Workload& workload,
                                 Metric metric) {
  std::vector<Reading> readings;
  for (const Sample* sample : samples) {
    const auto rate = sample->workload == workload ? rate_of(*sample, metric) : std::nullopt;
    if (rate && *rate > 0 && std::isfinite(*rate)) readings.push_back({sample->repetition, std::log(*rate)});
  }
  return readings;
}

// Whether new's requests wait longer beyond the server's own timings than old's do, by a tenth of the whole.
// Nearly all must, since a busy host delays some. A wait that only some have is a matter of health.
bool hides_time(const Run& run, const SamplesByLaunch& samples, const Cell& cell) {
  constexpr double k_least_ms = 30;
  const bool is_whole = cell.metric == Metric::request;
  if (!run.plan().compares() || (!is_whole && cell.metric != Metric::ttft)) return false;
  std::map<std::string, std::vector<double>> waits_ms;
  std::map<std::string, std::vector<double>> hidden_ms;
  for (const auto& own : samples) {
    for (const Sample* it : own) {
      const Launch& launch = run.launch(it->launch);
      if (it->workload != cell.workload || !it->first_token_ms || launch.model != cell.model) continue;
      const double wait_ms =
          waits_ms[launch.side].emplace_back(is_whole ? it->total_ms : *it->first_token_ms);
      hidden_ms[launch.side].push_back(wait_ms - it->prompt_ms - (is_whole ? it->predicted_ms : 0));
    }
  }
  const std::string& baseline = run.plan().baseline().label;
  const double share = std::max(0.1, run.plan().margin_pct / 100);
  const double usual_ms =
      median(hidden_ms[baseline]) + std::max(k_least_ms, share * median(waits_ms[baseline]));
  const auto late = std::ranges::count_if(hidden_ms[cell.side], [&](double it) { return it > usual_ms; });
  return !waits_ms[baseline].empty() && late > 0 && 5 * late >= 4 * std::ssize(hidden_ms[cell.side]);
}

void note_drafting(const Assessment& assessment, const std::string& side) {
  const bool old_drafts = drafts(assessment.run, assessment.baseline(), assessment.model);
  const bool new_drafts = drafts(assessment.run, side, assessment.model);
  const auto& batches = assessment.schedule()->batches;
  if ((!old_drafts && !new_drafts) ||
      std::ranges::any_of(batches, [](const Batch& it) { return it.workload.is_natural; }))
    return;
  assessment.warn(FindingCode::decode_not_gated,
                  "{} drafts tokens. A reply that is forced to a length drafts unlike a natural one, so "
                  "decode is shown but not judged. --checks speed,spec judges it",
                  new_drafts ? side : assessment.baseline());
  const bool was_expected = assessment.compares() && !assessment.check_plan().given;
  assessment.add_reason(side, was_expected ? Effect::inconclusive : Effect::caveat, Ground::drafting_unjudged,
                        "decode with drafting is not judged");
}

bool is_rough(const Run& run, const std::string& model, const Workload& workload) {
  return find_schedule(run, model)->interleaves &&
         workload.as<SpeedWorkload>().prompt > k_interleaved_prompt &&
         !run.plan().checks(model).settings.get<PromptSettings>().sizes_given;
}

// What the headline of a pass must say of long prompts, once the run has gone over to short ones.
void note_left_prompts(const Assessment& assessment, const std::string& side) {
  const auto own = pointers_to(assessment.report.cells, [&](const Cell& it) {
    return it.model == assessment.model && it.side == side && it.workload.check == k_speed &&
           it.higher_is_better &&
           (it.metric != Metric::decode || is_decode_gated(assessment.run, side, it.model));
  });
  if (own.empty() || !assessment.schedule()->interleaves) return;
  // The longest prompt's worst cell, by the interleaved rounds if they have had it.
  const auto prompt_of = [](const Cell* it) { return it->workload.as<SpeedWorkload>().prompt; };
  const Cell* worst = std::ranges::max(own, {}, [&](const Cell* it) {
    return std::tuple(prompt_of(it), !it->was_left, it->worst_loss_pct());
  });
  if (worst->verdict == CellVerdict::inconclusive)
    assessment.add_reason(side, Effect::limit, Ground::speed_partly_known,
                          "the host is noisy, so that holds only for short prompts: " + worst->doubt());
}

}  // namespace

bool is_decode_gated(const Run& run, const std::string& side, const std::string& model) {
  return !drafts(run, side, model) && !drafts(run, run.plan().baseline().label, model);
}

std::vector<CellSource> speed_cells(const Run& run, const std::string& model, const Strings& sides) {
  const auto samples = std::make_shared<SamplesByLaunch>(usable_samples(run, model));
  std::vector<CellSource> sources;
  for (const auto& side : sides) {
    const bool gates_decode = is_decode_gated(run, side, model);
    for (const auto& workload : workloads_of(run, model, k_speed)) {
      for (const Metric metric : {Metric::prefill, Metric::decode, Metric::ttft, Metric::request}) {
        Cell cell = sample_cell(run, side, workload, metric,
                                metric == Metric::prefill || (metric == Metric::decode && gates_decode));
        cell.model = model;
        cell.in_history = cell.higher_is_better;
        cell.is_rough = is_rough(run, model, workload);
        cell.shows_hidden_time = hides_time(run, *samples, cell);
        sources.push_back({std::move(cell), [=](int launch) {
                             return readings_of((*samples)[static_cast<std::size_t>(launch)], workload,
                                                metric);
                           }});
        if (sources.back().cell.gated)
          sources.back().request_noise = lone_request_noise(run, model, workload, metric);
      }
    }
  }
  return sources;
}

int gated_speed_cells(const Run& run, const std::string& model, const std::string& side) {
  return static_cast<int>(workloads_of(run, model, k_speed).size()) *
         (is_decode_gated(run, side, model) ? 2 : 1);
}

void trace_speed(const Assessment& assessment) {
  for (const auto& workload : workloads_of(assessment.run, assessment.model, k_speed)) {
    for (const Metric metric : {Metric::prefill, Metric::decode})
      assessment.report.traces.push_back(
          trace_of_samples(assessment.run, assessment.model, workload, metric));
  }
  add_depth_curve(assessment);
}

void explain_speed(const Assessment& assessment) {
  if (workloads_of(assessment.run, assessment.model, k_speed).empty()) return;
  for (const auto& side : assessment.judged_sides()) {
    note_drafting(assessment, side);
    note_left_prompts(assessment, side);
  }
}

Section present_speed(const Report& report) {
  std::vector<Chart> charts;
  for (const auto& cell : report.cells) {
    if (cell.workload.check != k_speed || !cell.higher_is_better) continue;
    const auto& workload = cell.workload.as<SpeedWorkload>();
    const auto draw = [&](const std::string& title, const char* x_label, int tokens, bool is_log) {
      Chart& chart = chart_like(charts, {.title = report.about(cell.model) + name_of(cell.metric) + title,
                                         .x_label = x_label,
                                         .y_label = name_of(cell.unit),
                                         .is_log_x = is_log,
                                         .is_from_zero = true});
      const Mark tick{static_cast<double>(tokens), format_tokens(tokens)};
      add_dot(chart, {report.sides[0].side, 0}, tick, cell.old_value);
      add_dot(chart, {cell.side, report.place_of(cell.side)}, tick, cell.new_value);
    };
    draw(workload.depth > 0 ? " at a depth of " + format_tokens(workload.depth) : "", "prompt tokens",
         workload.prompt, true);
    draw(fmt::format(" by depth, at pp{}", workload.prompt), "tokens already in the context", workload.depth,
         false);
  }
  drop_single_ticks(charts);
  Section section{.chart_heading = "Against prompt length and depth", .charts = std::move(charts)};
  present_depth_curves(section, report);
  return section;
}

}  // namespace bracket
