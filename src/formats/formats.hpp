#pragma once

#include <string>

#include "history/history.hpp"
#include "model/report.hpp"

namespace bracket {

enum class Format { text, md, json, csv, html, junit, prom };
constexpr auto names(Format /*tag*/) {
  return name_list("text", "md", "json", "csv", "html", "junit", "prom");
}

struct Terminal {
  bool colour = false;
  std::size_t width = 0;  // where to wrap notes; 0 for nowhere
  bool verbose = false;   // it shows the details too
};

std::string render_text(const Report& report, const Terminal& terminal);
std::string render_markdown(const Report& report);
std::string render_json(const Report& report);
std::string render_csv(const Report& report);
std::string render_html(const Report& report);
std::string render_junit(const Report& report);
std::string render_prometheus(const Report& report);

// Without `verbose`, a table has only the last few runs.
std::string render_text(const History& history, const Terminal& terminal);
std::string render_markdown(const History& history, bool verbose);
std::string render_json(const History& history);
std::string render_csv(const History& history);
std::string render_html(const History& history, bool verbose);

}  // namespace bracket
