#pragma once

#include "model/report.hpp"

namespace bracket {

Phrase verdict_phrase(Verdict verdict);

// A row for each model of a roster, and a ranking where there are more than two sides.
void add_overviews(Page& page, const Report& report);

}  // namespace bracket
