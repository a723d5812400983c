#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

// An enum that is stored or printed declares `constexpr auto names(Enum)` beside itself, in the order of
// its values. That one list serves flags, records and reports.
namespace bracket {

template <class... Names>
constexpr auto name_list(Names... list) {
  return std::array{std::string_view(list)...};
}

template <class Enum>
concept NamedEnum = requires(Enum value) {
  names(value);
};

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return names(value).at(static_cast<std::size_t>(value));
}

template <NamedEnum Enum>
constexpr std::optional<Enum> from_name(std::string_view name) {
  constexpr auto list = names(Enum{});
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (list[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace bracket
