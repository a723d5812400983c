#pragma once

#include "formats/page.hpp"

namespace bracket {

// How each side drafted, by task and in total, and whether greedy text changed.
void add_drafting(Page& page, const Report& report);

}  // namespace bracket
