#pragma once

#include "harness/assessment.hpp"
#include "harness/scripted/player.hpp"

namespace bracket {

constexpr const char* k_api = "api";

// "chat" for the case chat-usage.
inline std::string api_of(const std::string& name) {
  return name.substr(0, name.find('-'));
}

// What the scripted model says for a request that has a speech.
ToolCase script_of(const ApiRequest& request, const Inputs& inputs);

// The requests that need no known reply go to the user's model, and the others to the scripted one.
void run_api(CheckContext& context);
void run_scripted_api(CheckContext& context, ScriptPlayer& player);

void assess_api(const Assessment& assessment);

}  // namespace bracket
