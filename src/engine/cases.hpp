#pragma once

#include "harness/context.hpp"

namespace bracket {

// Tries those of the check's cases that are due on each of the context's arms, and stores the tries. `player`
// is given on the scripted model.
void run_cases(const Check& check, CheckContext& context, ScriptPlayer* player = nullptr);

// Tries the cases of `context.retrying` once more on its one arm, and stores nothing.
std::vector<Try> run_cases_again(const Check& check, CheckContext& context, ScriptPlayer* player);

// Tries the suspects again on the context's one arm, until each is settled. `player` is given on the scripted
// model.
void run_retries(const CheckList& checks, CheckContext& context, ScriptPlayer* player = nullptr);

}  // namespace bracket
