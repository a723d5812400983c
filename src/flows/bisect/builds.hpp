#pragma once

#include "flows/bisect/bisection.hpp"
#include "llama/builds/build_cache.hpp"

namespace bracket {

// A range's builds, whether they are commits or ready.
class Builds {
 public:
  // Throws InputError when there is no line from the good build to the bad one.
  explicit Builds(const BuildRange& build_range);
  Builds(const Builds&) = delete;
  Builds& operator=(const Builds&) = delete;

  const Lineage& lineage() const { return m_lineage; }
  // Empty for a ready build.
  std::string subject(const std::string& name) const {
    return m_repository ? m_repository->subject(name) : "";
  }
  // Throws BuildError when it does not build.
  CachedBuild get(const std::string& name, const std::function<void(const std::string&)>& say) const;

 private:
  std::vector<ReadyBuild> m_ready;
  std::vector<Fd> m_holds;  // of those that lie in our cache
  std::optional<Repository> m_repository;
  std::optional<BuildCache> m_cache;
  Lineage m_lineage;
};

}  // namespace bracket
