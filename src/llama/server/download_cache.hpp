#pragma once

#include "base/environment.hpp"

namespace bracket {

// On any start, b8498 to b9218 move the models that -hf has downloaded into Hugging Face's cache, and an
// older build then downloads them again. Such a program gets a folder of links to move in their place. This
// gives that folder, for LLAMA_CACHE, or nothing where no model is at risk.
std::string stand_in_download_cache(const std::string& program, const Environment& env);

}  // namespace bracket
