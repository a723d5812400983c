#pragma once

#include "model/run.hpp"

namespace bracket {

// The spec check's part of a schedule, which is empty when the check is not wanted. What the user did not
// give shrinks to fit `context`, and until `brackets` like `first` fit `budget_s`.
Schedule fit_tasks(const Run& run, Bracket first, int context, int brackets, double budget_s);

}  // namespace bracket
