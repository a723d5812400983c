#pragma once

#include "report/page.hpp"

namespace bracket {

// For each model and candidate, a table of the speed check's cells and one of the spec check's.
void add_speed(Page& page, const Report& report);

}  // namespace bracket
