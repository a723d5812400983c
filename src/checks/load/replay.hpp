#pragma once

#include <optional>
#include <string>
#include <vector>

namespace bracket {

// One line of a --replay file.
struct ReplayedRequest {
  std::string path;
  std::string body;  // a JSON object
  std::optional<int> max_tokens;
  bool wants_cache = false;  // it says cache_prompt: true
};

using Replay = std::vector<ReplayedRequest>;

// Each line is the body of a chat or a text completion, or a line of OpenAI's batch format that holds one.
// Throws InputError, naming the line.
Replay load_replay(const std::string& path);

}  // namespace bracket
