#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"
#include "workload/scenario.hpp"

namespace bracket {

// The user's files, read before anything is launched.
struct Inputs {
  std::string corpus;
  std::vector<ToolCase> cases;
  ToolCase control;
  std::string chat_template;
};

// Also makes sure that every model's header can be read. Throws InputError.
Inputs load_inputs(const Plan& plan);

}  // namespace bracket
