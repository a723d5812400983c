#pragma once

#include "harness/context.hpp"

namespace bracket {

// Tries the suspects again on the context's one arm, until each is settled. `player` is given on the scripted
// model.
void run_retries(const CheckList& checks, CheckContext& context, ScriptPlayer* player = nullptr);

}  // namespace bracket
