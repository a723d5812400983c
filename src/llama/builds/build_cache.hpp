#pragma once

#include <cstdint>
#include <functional>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "llama/builds/recipe.hpp"
#include "llama/builds/repository.hpp"

namespace bracket {

// The commit does not build. The message has the first error, and the log's path.
struct BuildError : RunError {
  BuildError(const std::string& hash, const std::string& cause, const fs::path& log_file)
      : RunError("{} does not build: {} (log: {})", short_hash(hash), cause, log_file.string()),
        commit(hash),
        first_error(cause),
        log(log_file) {}

  std::string commit;

  std::string first_error;
  fs::path log;
};

struct CachedBuild {
  fs::path server;
  Fd hold;  // no other build pushes it out while this is open
};

// Servers by commit and recipe. Each stays in the worktree where it was built, which its RUNPATH names.
class BuildCache {
 public:
  // Throws InputError for a limit that will not do.
  BuildCache(const Repository& repository, Recipe recipe, const fs::path& cache);

  // Builds it, unless it is there, and then deletes the builds that were used longest ago, down to the limit.
  // `say` hears when it compiles. Throws BuildError, and RunError where the commit is not to blame.
  CachedBuild get(const std::string& commit, const std::function<void(const std::string&)>& say) const;

 private:
  fs::path folder_of(const std::string& commit) const;
  void build(const std::string& commit, const fs::path& folder) const;

  const Repository& m_repository;
  Recipe m_recipe;
  fs::path m_builds;
  std::uintmax_t m_limit_bytes;
};

// The line of a build's log that says what went wrong first.
std::string first_build_error(std::string_view log);

}  // namespace bracket
