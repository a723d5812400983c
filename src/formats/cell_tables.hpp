#pragma once

#include "formats/page.hpp"

namespace bracket {

Phrase cell_verdict(const Cell& cell);

// For each model and candidate, a table of the speed check's cells and one of the spec check's.
void add_speed(Page& page, const Report& report);

}  // namespace bracket
