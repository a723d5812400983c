#pragma once

#include "check/arm.hpp"

namespace bracket {

// Asks for planted codes back, and looks at a natural reply.
void run_recall(CheckContext& context);

}  // namespace bracket
