#pragma once

#include "base/json_fwd.hpp"
#include "harness/arm.hpp"

// A side at a URL is the user's own server, which we cannot start again. These keep from it the requests that
// are known to bring some builds down.
namespace bracket {

// A grammar aborts a server whose logits are NaN. So ahead of such a request, the server reads the same text
// with no grammar. Gives why the request must not be sent, or nothing.
std::optional<std::string> obstacle_to(Arm& arm, const std::string& body);

// A hybrid model aborts b9222 when a slot holds exactly the prompt that is asked for, as one does after a
// reply of one token. So the reply gets a second token, or with `keeps_limit` the prompt gets a word of its
// own. The cache is turned off unless the request is about it.
void avoid_wholly_cached_prompt(Json& request, const std::string& path, bool keeps_limit, bool needs_cache);

}  // namespace bracket
