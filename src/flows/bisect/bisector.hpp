#pragma once

#include "flows/bisect/bisect.hpp"
#include "flows/bisect/builds.hpp"

namespace bracket {

// Searches for each fault in turn, and stores every step. Steps that are stored are not run again. Sets the
// verdict, or throws what has stopped it.
void find_all_culprits(const CheckList& checks, const Builds& builds, BisectJob& job);

}  // namespace bracket
