#pragma once

#include <optional>

#include "base/json_fwd.hpp"
#include "llama/requests/chat.hpp"

// Reading and changing a client's request, in whichever API it is written.
namespace bracket {

// The most tokens that it allows its reply.
std::optional<int> reply_limit(const Json& request);
// As against a request for several choices, or of several prompts.
bool has_one_reply(const Json& request);
std::vector<std::string> stop_strings(const Json& request);
// The JSON Schema that its reply must fit; empty when it has none.
std::string reply_schema(const Json& request);
std::vector<Tool> offered_tools(const Json& request);

// The route that we replay a POST to this URL or path on; empty when it asks for no completion.
std::string completion_route(std::string_view target);
// What it holds beside text: "images", "audio" or "video".
std::vector<std::string> media_in(std::string_view body);
// For a time limit. An image counts as a few thousand, whatever its size.
int rough_prompt_tokens(std::string_view body);
// Whether the body has something for the model to go on.
bool has_prompt(const Json& request);

// Some clients send a key in the body too, or one for each remote tool. Takes them out, and gives them.
std::vector<std::string> take_keys(Json& request);

void set_reply_limit(Json& request, std::string_view route, int tokens);
// Ahead of the first text of the conversation, so that no cache knows what follows.
void put_ahead(Json& request, const std::string& words);

}  // namespace bracket
