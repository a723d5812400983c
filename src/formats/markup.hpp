#pragma once

#include <string>
#include <string_view>

#include "util/text.hpp"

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

}  // namespace bracket
