#pragma once

#include "harness/assessment.hpp"

namespace bracket {

// Compares the sides' flaws and crashes. It comes after the checks' own cases, and leaves out what one of
// those has already told.
void assess_health(const Assessment& assessment);

}  // namespace bracket
