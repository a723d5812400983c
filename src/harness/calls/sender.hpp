#pragma once

#include "harness/arm.hpp"
#include "harness/evidence.hpp"
#include "llama/client/reply.hpp"
#include "llama/requests/chat.hpp"

namespace bracket {

// Sends the requests of one try of a tool-call case, and remembers the last, should the try fail.
struct CallSender {
  Arm& arm;
  Variant variant = Variant::unstreamed;
  std::optional<Sent> last;
  std::vector<ToolCall> calls;  // of the last reply

  Reply send(ChatRequest request);
  // Notes a request that is sent in another way.
  Sent& note(const std::string& path, const ChatRequest& request);
};

// Whether the side's own flags leave reasoning in the content.
bool keeps_reasoning_in_content(const Side& side);

}  // namespace bracket
