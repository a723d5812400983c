#pragma once

#include <string>

#include "data/report.hpp"

namespace bracket {

BRACKET_NAMED_ENUM(Format, text, md, json, csv, html, junit, prom, issue);

struct Terminal {
  bool colour = false;
  std::size_t width = 0;  // where to wrap notes; 0 for nowhere
  bool verbose = false;   // it shows the details too
};

std::string render_text(const Report& report, const Terminal& terminal);
// Just the first line of that.
std::string render_headline(const Report& report, const Terminal& terminal);
std::string render_markdown(const Report& report);
std::string render_json(const Report& report);
std::string render_csv(const Report& report);
std::string render_html(const Report& report);
std::string render_junit(const Report& report);
std::string render_prometheus(const Report& report);

// Any page, such as a history's.
std::string render_text(const Page& page, const Terminal& terminal);
std::string render_markdown(const Page& page);

}  // namespace bracket
