#pragma once

#include <cstdint>

#include "base/error.hpp"
#include "base/files.hpp"

namespace bracket {

// The archive is damaged, too large, or reaches outside its folder.
struct ArchiveError : RunError {
  using RunError::RunError;
};

// Unpacks a zip or a .tar.gz into a new folder, and gives the size of its files. It may leave a part behind.
// Throws ArchiveError, and fs::filesystem_error where the disk is to blame.
std::uintmax_t unpack(const fs::path& file, const fs::path& folder, std::uintmax_t limit_bytes);

}  // namespace bracket
