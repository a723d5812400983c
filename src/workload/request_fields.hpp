#pragma once

#include <optional>

#include "util/json_fwd.hpp"
#include "workload/chat.hpp"

// Reading and changing a client's request, in whichever API it is written.
namespace bracket {

// The most tokens that it allows its reply.
std::optional<int> reply_limit(const Json& request);
// As against a request for several choices, or of several prompts.
bool has_one_reply(const Json& request);
std::vector<std::string> stop_strings(const Json& request);
// The JSON Schema that its reply must fit; empty when it has none.
std::string reply_schema(const Json& request);

}  // namespace bracket
