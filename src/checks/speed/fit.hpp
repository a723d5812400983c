#pragma once

#include <string>
#include <vector>

#include "model/run.hpp"

namespace bracket {

// Turns the plan's sizes into what will be measured on one model. What the user did not give shrinks to
// fit the context, and to let three brackets fit `budget_s`.
Schedule fit_schedule(const Run& run, const std::string& model, const std::vector<std::string>& candidates,
                      double budget_s);

}  // namespace bracket
