#pragma once

#include "harness/check.hpp"

namespace bracket {

// Leaves the plan only the checks that its patterns are for, and adds any that they need. Gives the patterns
// that it may have a case for. Throws InputError for a file that cannot be read.
Strings narrow_to_cases(const CheckList& checks, CheckPlan& plan);

// Does that for every model that --case was given for, and drops those that are left with nothing to do.
// Throws InputError for a pattern that matches no case.
void choose_cases(const CheckList& checks, Plan& plan);

}  // namespace bracket
