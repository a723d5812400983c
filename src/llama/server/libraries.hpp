#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "llama/command_line/command.hpp"

namespace bracket {

// libllama, libggml and the like, as against the system's libraries.
bool is_llama_library(const fs::path& path);

// The folders of the program's own build that hold llama libraries. Empty for a system-wide install.
Strings own_library_folders(const fs::path& program);

struct LibraryProblem {
  bool prevents_start = false;
  std::string message;  // with its remedy
};

// Asks the program's own loader what it would load when started from /, as a service is.
std::vector<LibraryProblem> check_libraries(const Command& command, const Environment& outer);

}  // namespace bracket
