#include "formats/html/run_charts.hpp"

#include <fmt/core.h>

#include "formats/page.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

std::size_t colour_of(const Report& report, const std::string& side) {
  const auto& sides = report.sides;
  return static_cast<std::size_t>(
      std::ranges::find_if(sides, [&](const SideResult& it) { return it.side == side; }) - sides.begin());
}

std::string about(const Report& report, const std::string& model) {
  return !report.models.empty() && report.models.front().model != report.models.back().model ? model + ": "
                                                                                             : "";
}

// The one of this title, which is added from `fresh` the first time.
Chart& chart_like(std::vector<Chart>& charts, Chart fresh) {
  const auto found = std::ranges::find_if(charts, [&](const Chart& it) { return it.title == fresh.title; });
  return found == charts.end() ? charts.emplace_back(std::move(fresh)) : *found;
}

Line& line_like(Chart& chart, Line fresh) {
  const auto found = std::ranges::find_if(chart.lines, [&](const Line& it) { return it.name == fresh.name; });
  return found == chart.lines.end() ? chart.lines.emplace_back(std::move(fresh)) : *found;
}

// A dot at a tick of its own. The baseline's comes once for each candidate, and only the first counts.
void add_dot(Chart& chart, Line fresh, const Mark& tick, std::optional<double> value) {
  if (!value) return;
  Line& line = line_like(chart, std::move(fresh));
  const auto later = std::ranges::find_if(line.dots, [&](const Dot& it) { return it.x >= tick.at; });
  if (later != line.dots.end() && later->x == tick.at) return;
  line.dots.insert(later,
                   {tick.at, *value, fmt::format("{} at {}: {}", line.name, tick.label, figure(value))});
  chart.x_ticks.insert(std::ranges::find_if(chart.x_ticks, [&](const Mark& it) { return it.at >= tick.at; }),
                       tick);
}

void drop_single_ticks(std::vector<Chart>& charts) {
  std::erase_if(charts, [](const Chart& it) {
    return it.x_ticks.empty() || it.x_ticks.front().at == it.x_ticks.back().at;
  });
}

Chart request_chart(const Report& report, const Trace& trace) {
  const std::string unit = trace.workload.load ? "ms" : "tokens/s";
  Chart chart{.title = fmt::format("{}{} at {}", about(report, trace.model), name_of(trace.metric),
                                   workload_name(trace.workload)),
              .x_label = "seconds into the run",
              .y_label = unit};
  int resumes = -1;
  for (const auto& arm : report.arms) {
    const std::size_t colour = colour_of(report, arm.side);
    std::vector<Dot> dots;
    const std::string name = fmt::format("arm {}, {}", &arm - report.arms.data() + 1, arm.side);
    for (const auto& point : trace.points) {
      if (point.launch == arm.launch)
        dots.push_back({point.at_s, point.value, fmt::format("{}: {} {}", name, figure(point.value), unit)});
    }
    if (dots.empty()) continue;
    if (report.compares && !report.interleaved)
      chart.columns.push_back({arm.started_s, arm.ended_s, colour, name});
    if (resumes >= 0 && arm.resumes != resumes) chart.rules.push_back({arm.started_s, "resumed"});
    resumes = arm.resumes;
    auto& all = line_like(chart, {.name = arm.side, .colour = colour, .is_joined = false}).dots;
    all.insert(all.end(), dots.begin(), dots.end());
  }
  if (trace.old_arms.size() > 1) {
    const auto [least, most] = std::ranges::minmax_element(trace.old_arms);
    chart.rows.push_back({*least, *most, 0, fmt::format("{} to {} {}", figure(*least), figure(*most), unit)});
    chart.caption = fmt::format("The band is the drift of {}.", report.sides[0].side);
  }
  if (trace.requests > trace.points.size())
    chart.caption += fmt::format(" {} of {} requests are drawn.", trace.points.size(), trace.requests);
  return chart;
}

// A ranking has put every side on the baseline's scale, which takes the machine's drift out.
std::optional<double> decode_rate(const Report& report, const Acceptance& row) {
  for (const auto& standing : report.ranking) {
    if (standing.model != row.model || standing.side != row.side) continue;
    for (const auto& place : standing.places) {
      if (place.workload == row.workload && place.metric == Metric::decode) return place.value;
    }
  }
  for (const auto& cell : report.cells) {
    if (cell.model != row.model || cell.workload != row.workload || cell.metric != Metric::decode) continue;
    if (cell.side == row.side) return cell.new_value;
    if (row.side == report.sides[0].side) return cell.old_value;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Chart> request_charts(const Report& report) {
  std::vector<Chart> charts;
  charts.reserve(report.traces.size());
  for (const auto& trace : report.traces) charts.push_back(request_chart(report, trace));
  return charts;
}

std::vector<Chart> prompt_length_charts(const Report& report) {
  std::vector<Chart> charts;
  for (const auto& cell : report.cells) {
    const Workload& workload = cell.workload;
    if (!workload.is_speed() || !cell.higher_is_better || report.is_log) continue;
    // With one prompt size at several depths, it is the depth that varies.
    const bool by_depth = std::ranges::all_of(report.cells, [&](const Cell& it) {
      return it.model != cell.model || !it.workload.is_speed() || it.workload.prompt == workload.prompt;
    });
    const std::string depth =
        workload.depth > 0 && !by_depth ? " at a depth of " + format_tokens(workload.depth) : "";
    Chart& chart = chart_like(
        charts, {.title = fmt::format("{}{}{}", about(report, cell.model), name_of(cell.metric), depth),
                 .x_label = by_depth ? "tokens of prompt and depth" : "prompt tokens",
                 .y_label = cell.unit,
                 .is_log_x = true,
                 .is_from_zero = true});
    const int tokens = workload.prompt + (by_depth ? workload.depth : 0);
    const Mark tick{static_cast<double>(tokens), format_tokens(tokens)};
    add_dot(chart, {report.sides[0].side, 0}, tick, cell.old_value);
    add_dot(chart, {cell.side, colour_of(report, cell.side)}, tick, cell.new_value);
  }
  drop_single_ticks(charts);
  return charts;
}

std::vector<Chart> draft_depth_charts(const Report& report) {
  std::vector<Chart> charts;
  for (const auto& row : report.acceptance) {
    if (!row.workload.is_total()) continue;
    const int depth = row.totals.drafted > 0 ? row.totals.depth : 0;
    const Mark tick{static_cast<double>(depth), depth == 0 ? "off" : std::to_string(depth)};
    for (const bool is_speed : {true, false}) {
      Chart& chart = chart_like(
          charts, {.title = fmt::format("{}{}, {}", about(report, row.model),
                                        is_speed ? "decode" : "acceptance", workload_name(row.workload)),
                   .caption = is_speed ? "Choose the depth by speed, not by acceptance." : "",
                   .x_label = "deepest draft seen",
                   .y_label = is_speed ? "tokens/s" : "% of drafted tokens",
                   .is_from_zero = true});
      add_dot(chart, {row.side, colour_of(report, row.side)}, tick,
              is_speed ? decode_rate(report, row) : row.totals.acceptance_pct());
    }
  }
  std::erase_if(charts, [](const Chart& it) { return it.x_ticks.empty() || it.x_ticks.back().at == 0; });
  return charts;
}

std::vector<Chart> load_charts(const Report& report) {
  std::vector<Chart> charts;
  for (const auto& it : report.load) {
    const LoadLevel& level = *it.workload.load;
    const Mark tick{level.is_open() ? level.rate : level.concurrency,
                    fmt::format("{:g}", level.is_open() ? level.rate : level.concurrency)};
    const auto chart_of = [&](const char* what, const char* unit) -> Chart& {
      return chart_like(
          charts, {.title = fmt::format("{}{}, {}", about(report, it.model), what, lengths_name(it.workload)),
                   .x_label = level.is_open() ? "requests a second" : "streams at once",
                   .y_label = unit,
                   .is_log_x = true,
                   .is_from_zero = true});
    };
    const std::size_t colour = colour_of(report, it.side);
    for (const auto& [what, times] :
         {std::pair("latency", it.latency_ms), {"time to first token", it.ttft_ms}}) {
      Chart& chart = chart_of(what, "ms");
      add_dot(chart, {it.side + " p50", colour}, tick, times.p50);
      add_dot(chart, {.name = it.side + " p90", .colour = colour, .is_dashed = true}, tick, times.p90);
    }
    add_dot(it.tokens_per_s ? chart_of("throughput", "tokens/s") : chart_of("requests", "requests/s"),
            {it.side, colour}, tick, it.tokens_per_s ? it.tokens_per_s : it.requests_per_s);
  }
  drop_single_ticks(charts);
  return charts;
}

}  // namespace bracket
