#pragma once

#include "formats/page.hpp"

namespace bracket {

// For each model, side and set of lengths: a table of rates, and one of latencies.
void add_load(Page& page, const Report& report);

}  // namespace bracket
