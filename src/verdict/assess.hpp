#pragma once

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

}  // namespace bracket
