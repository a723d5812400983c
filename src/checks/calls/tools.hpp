#pragma once

#include "checks/arm.hpp"

namespace bracket {

// The user's model on the scenarios, streamed and not, with repeats where the sides disagree.
void run_tools(Turn& turn);

}  // namespace bracket
