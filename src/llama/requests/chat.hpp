#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// A chat request. Free-form parts, such as a schema or a call's arguments, are held as JSON text.
namespace bracket {

struct Tool {
  std::string name;
  std::string schema;
  std::string definition;  // the whole of it, as it is sent
};

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;
};

struct Message {
  std::string role;
  std::string content;
  std::string reasoning;
  std::vector<ToolCall> calls;
  std::optional<ToolCall> answers;  // for the role "tool"
};

// What is left unset stays the server's choice, since the user's samplers are part of the experiment.
struct ChatRequest {
  std::vector<Message> messages;
  int max_tokens = 1;
  bool stream = true;
  std::optional<bool> cache_prompt = false;
  std::optional<std::uint32_t> seed;
  std::optional<int> slot;
  bool ignore_eos = false;
  std::vector<int> banned_tokens;

  std::vector<Tool> tools;
  std::string tool_choice;
  std::optional<bool> parallel_tool_calls;
  std::optional<bool> thinking;
  bool ends_thinking = false;  // at once, on builds that can make a model that always thinks do so
  bool greedy = false;
  bool wants_progress = false;
  bool wants_token_ids = false;
  bool ends_with_history = false;  // for /apply-template: add no generation prompt
  bool keeps_raw_reply = false;
  std::string grammar;
  std::string body;  // if there is one, it is sent as it is
};

}  // namespace bracket
