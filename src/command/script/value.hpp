#pragma once

#include <optional>
#include <string>
#include <string_view>

// A script is read, never run, so some of its values cannot be known. Such a value is a mark inside the text,
// and so goes wherever the text goes.
namespace bracket {

// `why` completes "it depends on".
std::string unknown_value(std::string_view why);
// Adds nothing to the text, but remembers the variable that was not set.
std::string unset_value(std::string_view name);

std::optional<std::string> why_unknown(std::string_view value);
std::optional<std::string> unset_name_in(std::string_view value);
// Without the marks of unset variables.
std::string plain_text(std::string_view value);

enum class Truth { no, yes, unknown };

inline Truth truth_of(bool value) {
  return value ? Truth::yes : Truth::no;
}
inline Truth opposite(Truth truth) {
  return truth == Truth::unknown ? truth : truth_of(truth == Truth::no);
}

}  // namespace bracket
