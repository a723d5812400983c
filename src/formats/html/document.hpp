#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/report.hpp"

namespace bracket {

// One file that fetches nothing and runs nothing. `pictures` is HTML, and stands between the verdict and the
// tables; `cases` follows them.
std::string render_document(const Page& page, const std::string& pictures, const std::string& cases);

// For a class attribute.
const char* tone_class(Tone tone);

// Charts as inline SVG, with no script. All text is raw, and is escaped here.

// The charts in a grid under a heading; empty when there is nothing to draw.
std::string render_charts(const std::string& heading, const std::vector<Chart>& charts);

// Every request over time, and then the charts of the checks in the order that they ran.
std::string render_run_charts(const Report& report);

}  // namespace bracket
