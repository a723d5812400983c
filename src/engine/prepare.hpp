#pragma once

#include "harness/inputs.hpp"

// What a plan needs from the disk and from the builds, before a run or a dry run. These throw InputError.
namespace bracket {

// Completes what only another program can tell: drafting flags by each build's --help, and ssh's aliases.
void complete_sides(Plan& plan, const Environment& outer);

// Reads each model's files, and notes in the plan what they hold.
void prepare(const CheckList& checks, Plan& plan);

}  // namespace bracket
