#pragma once

#include "check/arm.hpp"

namespace bracket {

// Holds an agent-like conversation with each side once, and records how much of it is read again.
void run_cache(CheckContext& context);

}  // namespace bracket
