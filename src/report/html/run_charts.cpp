
#include "base/units.hpp"
#include "report/html/document.hpp"

namespace bracket {
namespace {

Chart request_chart(const Report& report, const Trace& trace) {
  const std::string& unit = name_of(trace.unit);
  Chart chart{.title = fmt::format("{}{} at {}", report.about(trace.model), name_of(trace.metric),
                                   trace.workload.name),
              .x_label = "seconds into the run",
              .y_label = unit};
  int resumes = -1;
  for (const auto& arm : report.arms) {
    const std::size_t colour = report.place_of(arm.side);
    std::vector<Dot> dots;
    const std::string name = fmt::format("launch {}, {}", &arm - report.arms.data() + 1, arm.side);
    for (const auto& point : trace.points) {
      if (point.launch == arm.launch)
        dots.push_back({point.at_s, point.value, fmt::format("{}: {} {}", name, figure(point.value), unit)});
    }
    if (dots.empty()) continue;
    if (report.compares && !arm.is_interleaved)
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

}  // namespace

std::string render_check_charts(const Report& report) {
  std::string html;
  for (const Section& it : report.sections) html += render_charts(it.chart_heading, it.charts);
  return html;
}

std::string render_request_charts(const Report& report) {
  return render_charts("Every request",
                       mapped(report.traces, [&](const Trace& it) { return request_chart(report, it); }));
}

}  // namespace bracket
