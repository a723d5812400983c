#pragma once

#include "llama/requests/api_request.hpp"

// Many cases pin the reply, with a grammar or the scripted model. One plain case tests each of these means,
// so that its failure is one finding.
namespace bracket {

constexpr const char* k_thinking_switch_case = "template-thinking-switch";
constexpr const char* k_said_schema_case = "chat-said-schema";

// Whether its reply goes through the parser of the model's format.
bool is_chat_route(const std::string& path);

// One that is there to pin the reply, as against the user's or a broken one.
bool has_our_grammar(const ApiRequest& request);

// Whether the scripted model is to say JSON that the server holds to a schema.
bool says_json(const ApiRequest& request);

// The case that this one rests on; empty when there is none.
std::string means_of(const ApiRequest& request);

}  // namespace bracket
