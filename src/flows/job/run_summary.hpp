#pragma once

#include "data/report.hpp"
#include "data/run_summary.hpp"
#include "harness/check.hpp"

// What `history` keeps of a run.
namespace bracket {

// None for a pass.
std::vector<Complaint> problems_of(const Report& report);

RunSummary summarize_run(const CheckList& checks, const Run& run, const Report& report);

}  // namespace bracket
