#pragma once

#include <optional>

#include "llama/client/reply.hpp"

namespace bracket {

// An exchange on any route, as the rules for a chat's text want it.
struct FreeText {
  ChatRequest request;
  Reply reply;
};

// Nothing unless the request asks for one completion, and leaves its words to the model. A text that we have
// pinned or scrambled says nothing of a server's health.
std::optional<FreeText> read_free_text(const std::string& path, const std::string& request,
                                       const std::string& reply);

}  // namespace bracket
