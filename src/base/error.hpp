#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace bracket {

// Its message is a string, or a format and its arguments.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
  template <class First, class... Rest>
  Error(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest)
      : std::runtime_error(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...)) {}
};

// Bad flags or input, found before anything was launched. The message names the value and the fix.
struct InputError : Error {
  using Error::Error;
};

// The machine or a server let us down, so something could not be measured.
struct RunError : Error {
  using Error::Error;
};

}  // namespace bracket
