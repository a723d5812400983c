#pragma once

#include <string>
#include <vector>

namespace bracket {

// The chat template takes some tokens itself.
constexpr int k_shortest_prompt = 32;

// Alternating cancels only the noise that outlasts a pair of requests, so they should be short.
constexpr int k_interleaved_prompt = 512;
constexpr int k_interleaved_reply = 16;

constexpr int k_most_given_repetitions = 10'000;

// llama-bench's -p, -d, -n and -r, and the prompts' text. Preflight and every timed check go by them.
struct PromptSettings {
  std::vector<int> prompt_tokens;
  std::vector<int> depths = {0};
  int generated_tokens = 256;
  int repetitions = 3;
  bool sizes_given = false;  // what the user did not give may be fitted to the context and the budget
  bool repetitions_given = false;
  std::string corpus;
  bool reply_given = false;
};

}  // namespace bracket
