#pragma once

#include "check/arm.hpp"

namespace bracket {

// The user's model on the scenarios, streamed and not, with repeats where the sides disagree.
void run_tools(CheckContext& context);

}  // namespace bracket
