#pragma once

#include <string>
#include <vector>

namespace bracket {

constexpr const char* k_random_model_name = "llama-bracket random";

struct RandomModel {
  std::vector<std::string> words;  // each becomes one token
  bool stops_at_once = false;      // prefers its end tokens to all else, which shows whether a ban works
};

// A GGUF with random weights that writes word salad. It never writes broken UTF-8, which fails a stream on
// newer builds. The same input gives the same bytes.
std::string make_random_model(const RandomModel& model);

}  // namespace bracket
