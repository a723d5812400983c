#pragma once

#include <string>

#include "run/prepare.hpp"
#include "run/progress.hpp"
#include "store/run_folder.hpp"

namespace bracket {

// Takes the scheduler's steps until there are none, or an interrupt. Other trouble is thrown, and no server
// is left running.
void take_steps(const CheckList& checks, RunFolder& folder, const AllInputs& inputs, FileHashes& hashes,
                Progress& progress);

}  // namespace bracket
