#include "base/units.hpp"
#include "flows/history/formats.hpp"
#include "report/html/document.hpp"

namespace bracket {
namespace {

// Each set-up has a line of its own, so that none runs across a change of flags, model or hardware.
void add_series(Chart& chart, const History& history, const HistorySeries& series, std::size_t colour,
                Basis basis) {
  std::map<std::size_t, Line> lines;
  for (const auto& point : series.points) {
    if (basis == Basis::baseline && !point.delta_pct) continue;
    const RunSummary& run = history.runs[point.run];
    const auto x = static_cast<double>(point.run);
    const std::string changed = point.changed.empty() ? "" : "; changed: " + join(point.changed, ", ");
    Line& line = lines[basis == Basis::own ? point.setup : point.pairing];
    line.colour = colour;
    line.dots.push_back(
        {x, basis == Basis::own ? point.value : *point.delta_pct,
         fmt::format("{}, {}: {}{}", short_time(run.created), series.side,
                     basis == Basis::own ? figure(point.value) : signed_pct(*point.delta_pct), changed)});
    // A new build every night would fill the chart.
    auto marks = point.changed;
    std::erase(marks, "build");
    if (!marks.empty()) chart.rules.push_back({x, join(marks, ", "), short_time(run.created) + changed});
  }
  if (lines.empty()) return;
  lines.rbegin()->second.name = series.side;
  for (auto& [setup, line] : lines) chart.lines.push_back(std::move(line));
  for (const auto& shift : series.shifts) {
    if (shift.basis != basis) continue;
    const bool is_step = shift.kind == ShiftKind::step;
    chart.columns.push_back({static_cast<double>(is_step ? shift.earliest : shift.began) - 0.5,
                             static_cast<double>(is_step ? shift.latest : shift.until) + 0.5, colour,
                             shift.message});
    chart.caption += shift.message + ". ";
  }
}

}  // namespace

std::string render_html(const History& history, bool verbose) {
  std::vector<Mark> dates;
  dates.reserve(history.runs.size());
  for (const auto& run : history.runs)
    dates.push_back({static_cast<double>(dates.size()), run.created.substr(0, 10)});

  std::vector<Chart> charts;
  for (auto first = history.series.begin(); first != history.series.end();) {
    const auto last = std::find_if(first, history.series.end(), [&](const HistorySeries& it) {
      return cell_title(it) != cell_title(*first);
    });
    for (const Basis basis : {Basis::own, Basis::baseline}) {
      Chart& chart = charts.emplace_back(
          Chart{.title = cell_title(*first) + (basis == Basis::own ? "" : ", against the baseline"),
                .x_label = "run by run",
                .y_label = basis == Basis::own ? first->unit : "% change",
                .is_from_zero = basis == Basis::baseline});
      std::size_t colour = 0;
      for (auto it = first; it != last; ++it)
        add_series(chart, history, *it, it->is_baseline ? 0 : ++colour, basis);
      const auto is_drawn = [&](const Mark& tick) {
        return std::ranges::any_of(chart.lines, [&](const Line& it) {
          return it.dots.front().x <= tick.at && tick.at <= it.dots.back().x;
        });
      };
      std::ranges::copy_if(dates, std::back_inserter(chart.x_ticks), is_drawn);
      std::vector<Mark> rules;
      for (const auto& rule : chart.rules) {
        if (std::ranges::none_of(rules, [&](const Mark& it) { return it.at == rule.at; }))
          rules.push_back(rule);
      }
      chart.rules = std::move(rules);
    }
    first = last;
  }
  return render_document(lay_out(history, verbose), {.pictures = render_charts("Over time", charts)});
}

}  // namespace bracket
