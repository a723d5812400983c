#pragma once

#include "plan/plan.hpp"
#include "plan/settings.hpp"

namespace bracket {

// Throws InputError, naming the value and the mend.
Checks make_checks(const Settings& settings);

}  // namespace bracket
