#pragma once

#include "data/report.hpp"
#include "harness/check.hpp"

namespace bracket {

// Judges the run, and words the result.
Report analyze(const CheckList& checks, const Run& run);

// Has the checks lay out their results. `analyze` ends with it; a report from elsewhere needs it too.
Report with_sections(const CheckList& checks, Report report);

}  // namespace bracket
