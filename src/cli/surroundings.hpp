#pragma once

#include "flows/job/restore.hpp"
#include "plan/combine.hpp"

namespace bracket {

// Goes back to the folder and the variables of a stored run or search, and gives it and `job` what was not
// stored: from `flags`, or from the files that its command named. Throws InputError.
Sources restore_surroundings(const CheckList& checks, Manifest& manifest, JobOptions& job,
                             const Flags& flags);

}  // namespace bracket
