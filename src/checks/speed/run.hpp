#pragma once

#include "check/arm.hpp"

namespace bracket {

// A warm-up, then the bracket's timed requests. Several arms take turns: old, new, new, old.
void run_speed(CheckContext& context);

}  // namespace bracket
