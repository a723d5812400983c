#pragma once

#include "base/os/process.hpp"

// Running git, cmake and the user's build command.
namespace bracket {

// Ours, less what would point git at the user's index when we are run from a hook.
Environment tool_environment();

// `words[0]` is looked up on PATH, and its output is added to `log`, without `secrets`. Throws InputError
// when it is not installed, and RunError at an interrupt.
Exit run_tool(Strings words, const Environment& env, const fs::path& folder, const fs::path& log,
              const Strings& secrets);

}  // namespace bracket
