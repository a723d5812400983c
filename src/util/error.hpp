#pragma once

#include <stdexcept>

namespace bracket {

// Bad flags or input, found before anything was launched. The message names the value and the fix.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The machine or a server let us down, so something could not be measured.
struct RunError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace bracket
