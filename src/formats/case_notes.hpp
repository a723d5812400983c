#pragma once

#include "model/report.hpp"

namespace bracket {

Phrase change_phrase(Change change);

// What is newly broken, and what is fixed, in a few rows.
void add_news(Page& page, const Report& report);

// A table for each check with what did not simply pass, and a note on how to repeat each failure.
void add_cases(Page& page, const Report& report);

}  // namespace bracket
