#pragma once

#include "data/plan.hpp"
#include "data/report.hpp"

// The verdict's reasons in one sentence, as `-o json`, hooks and `history` have it.
namespace bracket {

// Fills in the `reason` of the report and of each side.
void add_sentences(const Plan& plan, Report& report);

// For a sweep that has a winner.
std::string winners_text(const Plan& plan, const Report& report);

}  // namespace bracket
