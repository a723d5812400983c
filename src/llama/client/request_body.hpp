#pragma once

#include "llama/client/endpoint.hpp"
#include "llama/requests/chat.hpp"

namespace bracket {

// The JSON of a chat request, with the user's --extra-body under it.
std::string request_body(const Endpoint& endpoint, const ChatRequest& request);

}  // namespace bracket
