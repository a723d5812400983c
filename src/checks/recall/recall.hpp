#pragma once

#include "checks/arm.hpp"

namespace bracket {

// Asks for planted codes back, and looks at a natural reply.
void run_recall(Turn& turn);

}  // namespace bracket
