#pragma once

#include <functional>
#include <string>

#include "data/scripts.hpp"
#include "llama/gguf/scripted_model.hpp"
#include "llama/requests/scenario.hpp"

namespace bracket {

// The prompt that a server's template makes of a request. Throws ApiError.
using Renderer = std::function<std::string(const ChatRequest&)>;

// Finds the text that a model would write for the case's expected reply, from how the template writes that
// reply into a conversation's history.  `may_switch_thinking` is false when the
// user has set it. Lets an ApiError through only when the server itself is in trouble.
Script derive_script(const ToolCase& tool_case, const Dialect& dialect, const Renderer& render,
                     bool may_switch_thinking, ScriptStyle style = ScriptStyle::as_in_history);

}  // namespace bracket
