#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"

namespace bracket {

// In the header of each model that `llama-bracket model` writes.
inline std::string small_model_name(std::string_view kind) {
  return fmt::format("llama-bracket {}", kind);
}

struct RandomModel {
  Strings words;               // each becomes one token
  bool stops_at_once = false;  // prefers its end tokens to all else, which shows whether a ban works
};

// A GGUF with random weights that writes word salad. It never writes broken UTF-8, which fails a stream on
// newer builds. The same input gives the same bytes.
std::string make_random_model(const RandomModel& model);

// A GGUF whose text walks a ring of 45 words for ever, and whose MTP head is wrong at 9 known places. So its
// acceptance at any depth can be computed in advance.
std::string make_mtp_model();

}  // namespace bracket
