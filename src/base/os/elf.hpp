#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace bracket {

struct ElfInfo {
  std::string interpreter;                 // empty for a library or a static program
  std::optional<std::string> search_path;  // RUNPATH, or else RPATH
};

// Nothing for a script, or anything else that is not a 64-bit ELF file.
std::optional<ElfInfo> read_elf(const fs::path& path);

}  // namespace bracket
