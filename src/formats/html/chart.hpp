#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/chart.hpp"

// Charts as inline SVG, with no script. All text is raw, and is escaped here.

namespace bracket {

// A <figure>; empty when there is no dot.
std::string render_chart(const Chart& chart);

// The charts in a grid under a heading; empty when there is nothing to draw.
std::string render_charts(const std::string& heading, const std::vector<Chart>& charts);

}  // namespace bracket
