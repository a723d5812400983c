#pragma once

#include "check/arm.hpp"

namespace bracket {

// Watches memory over distinct prompts, if that was asked for. Peaks are read at the end of every arm.
void run_memory(CheckContext& context);

}  // namespace bracket
