#pragma once

#include "base/files.hpp"

namespace bracket {

// Markdown that tells a maintainer what the file is and how to get it, or asks the reporter to. It holds
// nothing of the path but the file's name and a repository's.
std::string model_source(const fs::path& file, const std::string& shown_name);

}  // namespace bracket
