#pragma once

#include "flows/bisect/build_range.hpp"
#include "plan/job_options.hpp"

// A search with all that goes around it: its folder, the lock, `before` and `after`, and its progress.
namespace bracket {

// A search that is ready to begin, or to go on.
struct BisectJob {
  Bisection bisection;
  Plan plan;  // of each step, with its secrets; until the fault is known, of the first comparison
  JobOptions options;
};

// The search for the regressions of a finished run, or those that `patterns` name. Its plan still
// lacks the secrets. Throws InputError.
BisectJob search_from_run(const CheckList& checks, const Run& run, const Strings& patterns,
                          const TypedEnds& ends, JobOptions options);

// A new folder, or that of the same search which was broken off, and then its progress. Throws InputError.
void open_folder(const CheckList& checks, BisectJob& job);

// Trouble ends the search with an `error`, from which it can be resumed. Throws only before it has begun.
Bisection carry_out(const CheckList& checks, BisectJob job);

// "412 commits from 3f2a9c1d0 to 77b0e21aa, about 9 steps", and how they are built.
Strings describe_search(const Bisection& bisection);

}  // namespace bracket
