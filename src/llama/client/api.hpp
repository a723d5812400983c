#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "llama/client/reply.hpp"

// llama-server's endpoints. Checks reach them through harness/exchange.hpp, which describes each.
namespace bracket {

// A failure is part of the Reply. The other functions throw ApiError.
Reply chat(const Endpoint& endpoint, const ChatRequest& request, const Timeouts& timeouts);

Props parse_props(std::string_view body);
Props get_props(const Endpoint& endpoint, double limit_s);
Strings list_models(const Endpoint& endpoint, double limit_s);

std::string apply_template(const Endpoint& endpoint, const ChatRequest& request, double limit_s);

std::vector<int> tokenize(const Endpoint& endpoint, std::string text, bool as_prompt, double limit_s);

}  // namespace bracket
