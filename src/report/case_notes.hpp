#pragma once

#include "report/page.hpp"

namespace bracket {

// A table for each tool-call check with what did not simply pass, and a note on how to repeat each failure.
void add_cases(Page& page, const Report& report);

}  // namespace bracket
