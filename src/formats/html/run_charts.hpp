#pragma once

#include <vector>

#include "formats/html/chart.hpp"
#include "model/report.hpp"

// Each gives only the charts that the run has the figures for.

namespace bracket {

std::vector<Chart> request_charts(const Report& report);
std::vector<Chart> prompt_length_charts(const Report& report);
std::vector<Chart> draft_depth_charts(const Report& report);
std::vector<Chart> load_charts(const Report& report);

}  // namespace bracket
