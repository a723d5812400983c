
#include "data/chart.hpp"

#include <fmt/format.h>

#include "base/lists.hpp"
#include "base/units.hpp"

namespace bracket {

Chart& chart_like(std::vector<Chart>& charts, const Chart& fresh) {
  return find_or_add(charts, fresh, [&](const Chart& it) { return it.title == fresh.title; });
}

Line& line_like(Chart& chart, const Line& fresh) {
  return find_or_add(chart.lines, fresh, [&](const Line& it) { return it.name == fresh.name; });
}

void add_dot(Chart& chart, const Line& fresh, const Mark& tick, std::optional<double> value) {
  if (!value) return;
  Line& line = line_like(chart, fresh);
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

}  // namespace bracket
