#pragma once

#include <string>

namespace bracket {

constexpr const char* k_mtp_model_name = "llama-bracket mtp";

// A GGUF whose text walks a ring of 45 words for ever, and whose MTP head is wrong at 9 known places. So its
// acceptance at any depth can be computed in advance.
std::string make_mtp_model();

}  // namespace bracket
