#pragma once

#include "data/scripts.hpp"
#include "llama/requests/chat.hpp"

namespace bracket {

// Whether the style writes calls itself, for a template that drops them.
constexpr bool has_own_notation(ScriptStyle style) {
  return style >= ScriptStyle::marked_python;
}

// The calls as a model of that style writes them.
std::string written_calls(const std::vector<ToolCall>& calls, ScriptStyle style);

}  // namespace bracket
