#pragma once

#include "harness/check.hpp"

namespace bracket {

// The whole program, with these checks and these arguments. Gives the exit code.
int run_cli(const CheckList& checks, const Strings& words);

}  // namespace bracket
