#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/report.hpp"

namespace bracket {

// HTML that has its own place on a page.
struct Insets {
  std::string failures;  // after what is broken
  std::string pictures;  // ahead of the tables
  std::string details;   // after them
};

// One file that fetches nothing and runs nothing.
std::string render_document(const Page& page, const Insets& insets = {});

// For a class attribute.
const char* tone_class(Tone tone);

// Charts as inline SVG, with no script. All text is raw, and is escaped here.

// The charts in a grid under a heading, folded away if they are many; empty when there is nothing to draw.
std::string render_charts(const std::string& heading, const std::vector<Chart>& charts);

// The checks' own, the timed ones first.
std::string render_check_charts(const Report& report);
// Every request over time.
std::string render_request_charts(const Report& report);

}  // namespace bracket
