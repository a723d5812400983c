#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <system_error>

#include "base/os/fd.hpp"

namespace bracket {

// Having the kernel note when a socket's bytes arrive, so that they need not be read at once.

using NativeSocket = std::intptr_t;

// False where the system cannot.
bool note_arrivals(NativeSocket socket);

// The kernel starts and stops noting arrivals for the whole machine, slowly, as the first socket asks and the
// last one closes. This one keeps it going.
Fd keep_arrivals_noted();

struct Arrival {
  std::size_t size = 0;  // 0 with no error when the other end has closed
  std::error_code error;
  std::optional<double> age_s;  // how long ago the last of the bytes came
};

// For a socket that does not block, and whose arrivals are noted.
Arrival receive_noted(NativeSocket socket, std::span<char> buffer);

}  // namespace bracket
