#pragma once

#include <string>
#include <vector>

#include "base/os/fd.hpp"
#include "harness/check.hpp"
#include "plan/job_options.hpp"

// A run with all that goes around it: the lock, skipping, `before` and `after`, and the files that it leaves.
// These throw InputError or RunError only before anything is launched. Later trouble, and an interrupt, end
// the run and are part of its report.

namespace bracket {

struct JobResult {
  Report report;
  Strings warnings;  // about what is not the run itself, and does not change its verdict
  Fd hold;           // keeps its folder, for the hook
};

// The folder that holds the run, or will.
fs::path results_folder(const JobOptions& job);

JobResult start_run(const CheckList& checks, Plan plan, const JobOptions& job);

// The run has not finished. It and the job have their secrets and their surroundings back.
JobResult resume_run(const CheckList& checks, Run run, const JobOptions& job);

}  // namespace bracket
