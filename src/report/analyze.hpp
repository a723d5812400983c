#pragma once

#include "data/report.hpp"
#include "harness/check.hpp"

namespace bracket {

// Judges the run, and words the result.
Report analyze(const CheckList& checks, const Run& run);

// Has the checks lay out their results. `analyze` ends with it; a report from elsewhere needs it too.
Report with_sections(const CheckList& checks, Report report);

// For a run that is still going: a regression that is confirmed, or that the candidate works. Otherwise
// empty.
std::string news_so_far(const CheckList& checks, const Run& run);

}  // namespace bracket
