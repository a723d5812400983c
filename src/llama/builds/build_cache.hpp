#pragma once

#include "llama/builds/cache_folders.hpp"
#include "llama/builds/recipe.hpp"
#include "llama/builds/repository.hpp"

namespace bracket {

// Servers by commit and recipe. Each stays in the worktree where it was built, which its RUNPATH names.
class BuildCache {
 public:
  // Throws InputError for a limit that will not do.
  BuildCache(const Repository& repository, Recipe recipe, const fs::path& cache);

  // Builds it, unless it is there, and then deletes the builds that were used longest ago, down to the limit.
  // Throws BuildError, and RunError where the commit is not to blame.
  CachedBuild get(const std::string& commit, const Reporter& reporter) const;

 private:
  fs::path folder_of(const std::string& commit) const;
  std::uintmax_t build(const std::string& commit, const fs::path& folder) const;

  const Repository& m_repository;
  Recipe m_recipe;
  fs::path m_builds;
  std::uintmax_t m_limit_bytes;
};

// The line of a build's log that says what went wrong first.
std::string first_build_error(std::string_view log);

}  // namespace bracket
