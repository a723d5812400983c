#pragma once

#include <algorithm>
#include <optional>
#include <type_traits>

#include "base/text.hpp"

namespace bracket {

// An enum that is stored or printed is declared as BRACKET_NAMED_ENUM(Colour, red, green). Its values' own
// names serve flags, records and reports, so a released one is never renamed.
#define BRACKET_NAMED_ENUM(Enum, ...)                                           \
  enum class Enum { __VA_ARGS__ };                                              \
  inline const Strings& names(Enum /*tag*/) {                                   \
    static const auto k_names = split(replace_all(#__VA_ARGS__, " ", ""), ','); \
    return k_names;                                                             \
  }                                                                             \
  static_assert(std::is_enum_v<Enum>)

template <class Enum>
concept NamedEnum = requires(Enum value) {
  names(value);
};

template <NamedEnum Enum>
const std::string& name_of(Enum value) {
  return names(value).at(static_cast<std::size_t>(value));
}

template <NamedEnum Enum>
std::optional<Enum> from_name(std::string_view name) {
  const auto& list = names(Enum{});
  const auto found = std::find(list.begin(), list.end(), name);
  return found == list.end() ? std::nullopt : std::optional(static_cast<Enum>(found - list.begin()));
}

}  // namespace bracket
