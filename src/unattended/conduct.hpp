#pragma once

#include <string>
#include <vector>

#include "analysis/report.hpp"
#include "plan/routine.hpp"
#include "record/run.hpp"

// A run with all that goes around it: the lock, skipping, `before` and `after`, and the files that it leaves.
// These throw InputError or RunError only before anything is launched. Later trouble, and an interrupt, end
// the run and are part of its report.

namespace bracket {

struct Conducted {
  Report report;
  std::vector<std::string> warnings;  // about what is not the run itself, and does not change its verdict
};

Conducted conduct_new_run(Plan plan, const Routine& routine);

// The run has not finished, and has its secrets and its surroundings back.
Conducted conduct_resumed_run(Run run, Routine routine);

}  // namespace bracket
