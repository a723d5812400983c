#pragma once

#include <string>

#include "data/store/run_folder.hpp"
#include "engine/progress.hpp"
#include "harness/check.hpp"

namespace bracket {

// Takes the scheduler's steps until there are none, or an interrupt. Other trouble is thrown, and no server
// is left running.
void take_steps(const CheckList& checks, RunFolder& folder, FileHashes& hashes, Progress& progress);

}  // namespace bracket
