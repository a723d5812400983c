#pragma once

#include "client/endpoint.hpp"
#include "workload/chat.hpp"

namespace bracket {

// The JSON of a chat request, with the user's --extra-body under it.
std::string request_body(const Endpoint& endpoint, const ChatRequest& request);

}  // namespace bracket
