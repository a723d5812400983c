#pragma once

#include <string>
#include <vector>

#include "data/report.hpp"

namespace bracket {

Page lay_out(const Report& report);

// What someone else needs to know of the builds and the machine, for a page that will be shared.
void add_builds_and_host(Page& page, const Report& report);

Phrase verdict_phrase(Verdict verdict);

// A row for each model of a roster, and a ranking where there are more than two sides.
void add_overviews(Page& page, const Report& report);

Phrase cell_verdict(const Cell& cell);

// A table for each model, candidate and timed check.
void add_cells(Page& page, const Report& report);

Phrase change_phrase(Change change);

// What is newly broken or slower; and what has only changed, or is fixed. Each takes a few rows.
void add_broken(Page& page, const Report& report);
void add_changes(Page& page, const Report& report);

std::vector<const CaseResult*> failures_worst_first(const Report& report);

// A table for each check with what did not simply pass, and a note on how to repeat each failure.
void add_cases(Page& page, const Report& report);

}  // namespace bracket
