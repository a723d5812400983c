#pragma once

#include <string>

#include "plan/plan.hpp"
#include "util/files.hpp"

namespace bracket {

// Carries the plan out, and gives the run folder: `out`, or a new one under results/. Throws InputError
// only before anything is launched. Later trouble, and an interrupt, end the run and are recorded in it.
fs::path carry_out(Plan plan, const std::string& out);

}  // namespace bracket
