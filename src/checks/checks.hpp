#pragma once

#include "check/arm.hpp"

namespace bracket {

// Sends the requests of each of the plan's checks, in the order of Check, and records the replies.
void run_checks(CheckContext& context);

}  // namespace bracket
