#pragma once

#include "checks/arm.hpp"

namespace bracket {

// Watches memory over distinct prompts, if that was asked for. Peaks are read at the end of every arm.
void run_memory(Turn& turn);

}  // namespace bracket
