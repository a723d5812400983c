#pragma once

#include "plan/run_options.hpp"

namespace bracket {

// Has candidates run the baseline's command line: when the user asks, and when a bare binary could not run
// without it. Where it could, a warning offers that. Throws InputError.
void lend_command_line(RunOptions& options, const Environment& outer);

}  // namespace bracket
