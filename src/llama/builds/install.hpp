#pragma once

#include "llama/builds/assets.hpp"
#include "llama/builds/cache_folders.hpp"

// From an archive on the web to a folder of the build cache. Each gives the bytes that it has added. They
// throw BadAsset, WebError, and fs::filesystem_error.
namespace bracket {

// It is gone, too large, not what its digest says, or holds no server.
struct BadAsset : RunError {
  using RunError::RunError;
};

// Whatever the archive's layout, the server lands where a build from source has it.
std::uintmax_t install_server(const Asset& asset, const fs::path& folder, const Reporter& reporter);

std::uintmax_t install_runtime(const Asset& asset, const fs::path& folder, const Reporter& reporter);

// Puts its libraries beside the server, or else that would fall back to the CPU.
std::uintmax_t add_runtime(const fs::path& runtime, const fs::path& folder);

}  // namespace bracket
