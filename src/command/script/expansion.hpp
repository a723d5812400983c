#pragma once

#include <functional>
#include <map>

#include "command/script/value.hpp"
#include "util/text.hpp"

namespace bracket {

// A plain variable is an array of one. "@" holds the arguments, and "NAME[key]" an entry of a map.
using ScriptVariables = std::map<std::string, Strings, std::less<>>;

// Among them while `shopt -s nullglob` holds.
constexpr const char* k_null_glob = "shopt nullglob";

// Expands a script's words as bash does.
struct WordExpander {
  ScriptVariables& variables;
  std::function<std::string(std::string_view script)> output_of;

  // One that comes of nothing but an unset variable is kept too, and is empty as plain text.
  struct Field {
    std::string value;
    bool is_quoted = false;
  };
  std::vector<Field> fields(std::string_view word) const;
  // Just those that a program would get.
  Strings words(const Strings& typed) const;
  // As in an assignment, which is never split.
  std::string whole(std::string_view word) const;
};

}  // namespace bracket
