#pragma once

#include "base/json.hpp"
#include "base/names.hpp"

// One conversation, as a client of each API writes it.
namespace bracket {

BRACKET_NAMED_ENUM(Api, chat, messages, responses, completion, completions);

inline bool is_chat(Api api) {
  return api < Api::completion;
}

struct Request {
  std::string path;
  Json body;                        // null for a GET
  std::optional<double> hang_up_s;  // when its client leaves
};

// `chat` is the body of a chat completion. The APIs that take a prompt get its last message.
Request in_api(Api api, Json chat);

Json chat_message(const std::string& role, Json content);

}  // namespace bracket
