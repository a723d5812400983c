#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace bracket {

// Text for HTML, SVG or XML, between tags or in a quoted attribute.
inline std::string as_markup_text(std::string_view text) {
  std::string out = printable(text);
  // XML has no way at all to hold the last two.
  for (const auto& [from, to] : {std::pair("&", "&amp;"),
                                 {"<", "&lt;"},
                                 {">", "&gt;"},
                                 {"\"", "&quot;"},
                                 {"'", "&#39;"},
                                 {"\xEF\xBF\xBE", "\\ufffe"},
                                 {"\xEF\xBF\xBF", "\\uffff"}}) {
    if (contains(out, from)) out = replace_all(out, from, to);
  }
  return out;
}

// Text for Markdown, anywhere but at the start of a line.
inline std::string as_markdown_text(std::string_view text) {
  std::string out;
  for (const char letter : printable(text)) {
    if (letter == '<' || letter == '>' || letter == '&') {
      out += letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : "&amp;";
      continue;
    }
    if (contains("\\`*_[]|~#$", {&letter, 1})) out += '\\';
    out += letter;
  }
  // Pasted into an issue, these would become links, or call a user of that name.
  out = replace_all(replace_all(out, "://", "\\://"), "www.", "www\\.");
  return replace_all(replace_all(out, "@", "@&#8203;"), "@&#8203; ", "@ ");
}

}  // namespace bracket
