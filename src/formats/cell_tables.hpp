#pragma once

#include "model/report.hpp"

namespace bracket {

Phrase cell_verdict(const Cell& cell);

// A table for each model, candidate and timed check.
void add_cells(Page& page, const Report& report);

}  // namespace bracket
