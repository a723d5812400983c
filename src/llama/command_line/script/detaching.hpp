#pragma once

#include <optional>

#include "base/environment.hpp"
#include "base/os/sandbox/sandbox.hpp"

namespace bracket {

// sudo, tmux and screen cannot work in the sandbox. Where the last of the programs is one of them, and is to
// start the server or a script, this gives the command that it would run. `outer` has the variables that the
// script was given.
std::optional<reaction::RunOther> command_detached_by(const std::vector<SandboxedProgram>& programs,
                                                      const Environment& outer);

}  // namespace bracket
