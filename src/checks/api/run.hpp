#pragma once

#include <functional>

#include "check/arm.hpp"

namespace bracket {

// Sends the requests that need no known reply, once a side.
void run_api(CheckContext& context);

// What makes the scripted model say a request's speech.
struct Cue {
  std::string carriers;
  std::optional<bool> thinking;
  std::string problem;  // why it cannot be said
};

// Sends those that do, to the scripted model.
void run_scripted_api(CheckContext& context, const std::function<Cue(const ToolCase&)>& cue_for);

}  // namespace bracket
