#pragma once

#include <vector>

#include "check/assessment.hpp"

// What can be said only once every model has been assessed.
namespace bracket {

// A row for each model and candidate, and a finding where the winner flips between models.
void summarize_models(const Run& run, const std::vector<Objection>& objections, Report& report);

// A sweep passes once it has ranked, whatever its candidates' verdicts.
void conclude_sweep(const Run& run, Report& report);

}  // namespace bracket
