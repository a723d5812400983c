#pragma once

#include "flows/bisect/bisection.hpp"
#include "llama/builds/build_cache.hpp"
#include "llama/builds/releases.hpp"

namespace bracket {

// A range's builds, of whatever kind.
class Builds {
 public:
  // Throws InputError when there is no line from the good build to the bad one.
  explicit Builds(BuildRange build_range);
  Builds(const Builds&) = delete;
  Builds& operator=(const Builds&) = delete;

  const Lineage& lineage() const { return m_lineage; }
  // From one release's commit to another's. Throws InputError.
  Lineage commits_between(const std::string& good, const std::string& bad) const;
  // Empty for all but a commit.
  std::string subject(const std::string& name) const {
    return m_range.is_commit(name) ? m_repository->subject(name) : "";
  }
  // Of an image, the `server` is its name. Throws BuildError when it does not build, or does not unpack.
  CachedBuild get(const std::string& name, const Reporter& reporter) const;
  // Makes the side run that build.
  void put(Side& side, const std::string& name, const std::string& server) const;

 private:
  BuildRange m_range;
  std::vector<Fd> m_holds;  // of those that lie in our cache
  std::optional<Repository> m_repository;
  std::optional<BuildCache> m_cache;
  std::optional<Releases> m_releases;
  mutable std::map<std::string, std::exception_ptr> m_failures;  // not to be tried again for the next fault
  Lineage m_lineage;
};

}  // namespace bracket
