#include "command/script/value.hpp"

#include <algorithm>

namespace bracket {
namespace {

// Control characters, which no script holds.
constexpr char k_unknown_mark = '\1';
constexpr char k_unset_mark = '\2';
constexpr char k_mark_end = '\3';
constexpr char k_marked_blank = '\4';  // so that a mark is never split

std::optional<std::string> marked_text(std::string_view value, char mark) {
  const auto start = value.find(mark);
  if (start == std::string_view::npos) return std::nullopt;
  std::string text(value.substr(start + 1, value.find(k_mark_end, start) - start - 1));
  std::ranges::replace(text, k_marked_blank, ' ');
  return text;
}

}  // namespace

std::string unknown_value(std::string_view why) {
  std::string text(why);
  std::ranges::replace_if(
      text, [](unsigned char it) { return it <= ' '; }, k_marked_blank);
  return k_unknown_mark + text + k_mark_end;
}

std::string unset_value(std::string_view name) {
  return k_unset_mark + std::string(name) + k_mark_end;
}

std::optional<std::string> why_unknown(std::string_view value) {
  return marked_text(value, k_unknown_mark);
}

std::optional<std::string> unset_name_in(std::string_view value) {
  return marked_text(value, k_unset_mark);
}

std::string plain_text(std::string_view value) {
  std::string text(value);
  for (auto start = text.find(k_unset_mark); start != std::string::npos;
       start = text.find(k_unset_mark, start))
    text.erase(start, std::min(text.find(k_mark_end, start), text.size()) - start + 1);
  return text;
}

}  // namespace bracket
