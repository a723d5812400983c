#pragma once

#include <string>

#include "data/tries.hpp"
#include "llama/client/reply.hpp"
#include "llama/requests/scenario.hpp"

// Judges a reply as a client that uses an OpenAI SDK would meet it.
namespace bracket {

struct Strictness {
  // The text was scripted, so all of it must arrive. A real model is free in its wording, in the order of
  // its calls, and to add optional arguments.
  bool scripted = false;
  bool reasoning_in_content = false;  // the server was told to leave it there
};

Problem judge_reply(const ToolCase& tool_case, const Reply& reply, const Strictness& strictness);
// The turn after the tool results: any well-formed answer will do.
Problem judge_follow_up(const ToolCase& tool_case, const Reply& reply, const Strictness& strictness);

// For a scripted call that breaks its tool's schema, and that no grammar has stopped.
Problem judge_forbidden(const ToolCase& tool_case, const Reply& reply);

// For a reply whose right calls we do not know: whether they parse and fit, and none is left in the text.
Outcome flaw_of_calls(const std::vector<Tool>& tools, const Reply& reply);

// In quotes, with spaces as dots and other whitespace as escapes.
std::string visible(std::string_view text);
// Both texts so. Long ones are shown from just before the place where they part.
std::pair<std::string, std::string> contrast(std::string_view expected, std::string_view received);

}  // namespace bracket
