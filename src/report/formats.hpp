#pragma once

#include <string>

#include "analysis/report.hpp"

namespace bracket {

enum class Format { text, md, json };
constexpr auto names(Format /*tag*/) {
  return name_list("text", "md", "json");
}

struct Terminal {
  bool colour = false;
  std::size_t width = 0;  // where to wrap notes; 0 for nowhere
  bool verbose = false;   // it shows the details too
};

std::string render_text(const Report& report, const Terminal& terminal);
std::string render_markdown(const Report& report);
std::string render_json(const Report& report);

}  // namespace bracket
