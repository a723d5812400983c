#pragma once

#include <vector>

#include "check/assessment.hpp"

namespace bracket {

// What is looked at in every run, whatever its checks. Each part adds what it sees of one model.

// Starting and staying alive.
void assess_launches(const Assessment& assessment);
// What the sides are: their code and their settings.
void assess_builds(const Assessment& assessment);
// Timed replies that were left out, and clocks that disagree.
void assess_samples(const Assessment& assessment);
void assess_cells(const Assessment& assessment);
// What else the machine was doing. Comes last, since it says more when something is inconclusive.
void assess_conditions(const Assessment& assessment);

// What can be said only once every model has been assessed.

// A row for each model and candidate, and a finding where the winner flips between models.
void summarize_models(const Run& run, const std::vector<Objection>& objections, Report& report);

// A sweep passes once it has ranked, whatever its candidates' verdicts.
void conclude_sweep(const Run& run, Report& report);

}  // namespace bracket
