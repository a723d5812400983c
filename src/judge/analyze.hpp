#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/run_summary.hpp"
#include "harness/check.hpp"

namespace bracket {

// Works on a run that was cut short too, whose verdict is then never `pass`.
Report analyze(const CheckList& checks, const Run& run);

// Has the checks lay out their results. `analyze` ends with it; a report from elsewhere needs it too.
Report with_sections(const CheckList& checks, Report report);

// None for a pass.
std::vector<Complaint> problems_of(const Report& report);

RunSummary summarize_run(const CheckList& checks, const Run& run, const Report& report);

}  // namespace bracket
