#pragma once

#include "model/run.hpp"

namespace bracket {

// Puts the load check's levels ahead of a schedule's tasks. Only a default prompt shrinks, to fit `context`.
void add_load_levels(Schedule& schedule, const Plan& plan, int context);

}  // namespace bracket
