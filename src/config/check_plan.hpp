#pragma once

#include "config/option_table.hpp"
#include "model/plan.hpp"

namespace bracket {

// Throws InputError, naming the value and the fix.
CheckPlan make_checks(const Settings& settings);

}  // namespace bracket
