#pragma once

#include "harness/context.hpp"

namespace bracket {

// Tries the suspects again on the context's one arm, until each is settled. `run_check` does one check's
// work.
void run_retries(const CheckList& checks, CheckContext& context,
                 const std::function<void(const Check&)>& run_check);

}  // namespace bracket
