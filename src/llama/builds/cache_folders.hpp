#pragma once

#include <functional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/os/fd.hpp"
#include "base/text.hpp"

// The folders of the build cache: whose they are, who is using them, and which may go.
namespace bracket {

// Where a folder keeps its server.
constexpr const char* k_cached_server = "build/bin/llama-server";
// One that has CUDA's libraries instead keeps them here.
constexpr const char* k_cached_runtime = "build/runtime";

// The fault lies with this one build, so a search steps around it.
struct BuildError : RunError {
  BuildError(std::string name, const std::string& message, const std::string& brief = "",
             fs::path log_file = {})
      : RunError(message),
        build(std::move(name)),
        cause(brief.empty() ? message : brief),
        log(std::move(log_file)) {}

  std::string build;
  std::string cause;
  fs::path log;
};

// Hears how getting a build is going.
struct Reporter {
  std::function<void(const std::string&)> say;
  std::function<void(const std::string&)> show;  // each in place of the one before
};

struct CachedBuild {
  fs::path server;
  Fd hold;  // no other build pushes it out while this is open
};

// Has `fill` make the folder and give its size, unless it is there, and then keeps the cache to its limit. A
// folder that was not filled is removed. Throws RunError.
CachedBuild use_cached(const fs::path& folder, std::uintmax_t limit_bytes,
                       const std::function<std::uintmax_t()>& fill);

// The folder in `builds` for this commit, tag or code, and this key, which is a hash.
fs::path cached_folder(const fs::path& builds, const std::string& hash, const std::string& key);
fs::path log_beside(const fs::path& folder);
// It outlasts a try that was broken off.
fs::path download_beside(const fs::path& folder);

// Keeps the cached builds that hold these files from being deleted. Any other path is passed over.
std::vector<Fd> hold_builds(const Strings& paths);

bool is_complete(const fs::path& folder);
void mark_used(const fs::path& folder);

// From LLAMA_BRACKET_BUILD_CACHE. Throws InputError.
std::uintmax_t cache_limit_bytes();

}  // namespace bracket
