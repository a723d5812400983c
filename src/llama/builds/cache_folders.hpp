#pragma once

#include "base/files.hpp"
#include "base/os/fd.hpp"
#include "base/text.hpp"

// The folders of the build cache: whose they are, who is using them, and which may go.
namespace bracket {

// Where a folder keeps its server.
constexpr const char* k_cached_server = "build/bin/llama-server";

// The folder in `builds` for this commit, or this code, and this key. Both are hashes.
fs::path cached_folder(const fs::path& builds, const std::string& hash, const std::string& key);
fs::path log_beside(const fs::path& folder);

// Its lock, not yet taken. Whoever uses the folder shares it, and whoever fills or deletes it has it alone.
// Throws RunError.
Fd open_claim(const fs::path& folder);
// Keeps the cached builds that hold these files from being deleted. Any other path is passed over.
std::vector<Fd> hold_builds(const Strings& paths);

bool is_complete(const fs::path& folder);
void mark_complete(const fs::path& folder, std::uintmax_t bytes);
void mark_used(const fs::path& folder);

// From LLAMA_BRACKET_BUILD_CACHE. Throws InputError.
std::uintmax_t cache_limit_bytes();
// Deletes those of our folders that were broken off, and those that were used longest ago, down to the limit.
// One that is held stays, and so does one from which any server is running.
void keep_to_limit(const fs::path& builds, std::uintmax_t limit_bytes);

}  // namespace bracket
