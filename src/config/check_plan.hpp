#pragma once

#include "check/check.hpp"

namespace bracket {

// `looks_for_changes` is false with one side, and in a sweep. Throws InputError, naming the value and the
// fix.
CheckPlan make_check_plan(const CheckList& checks, Settings settings, bool looks_for_changes);

}  // namespace bracket
