#pragma once

#include <string>
#include <vector>

#include "analysis/report.hpp"
#include "plan/routine.hpp"

namespace bracket {

// Hands the verdict and our exit `code` to the routine's hook and webhook, and gives what went wrong with
// them.
std::vector<std::string> notify(const Routine& routine, const Report& report, int code);

}  // namespace bracket
