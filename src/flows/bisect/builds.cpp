#include "flows/bisect/builds.hpp"

#include "llama/builds/cache_folders.hpp"

namespace bracket {
namespace {

Lineage lineage_in(const Repository& repository, const std::string& good, const std::string& bad) {
  Strings line = repository.line(good, bad);
  if (good == bad)
    throw InputError("the good and the bad commit are both {}; give two, with --good and --bad",
                     short_hash(good));
  if (line.empty())
    throw InputError("{} and {} have no history in common; in a shallow clone, run `git fetch --unshallow`",
                     short_hash(good), short_hash(bad));
  if (line.size() == 1)
    throw InputError(
        "the good commit {} is newer than the bad one, {}; a search is for what broke, so --good is the "
        "older",
        short_hash(good), short_hash(bad));
  if (line.front() != good) line.insert(line.begin(), good);
  const auto branches = [&repository](const std::string& parent, const std::string& merge) {
    std::vector<Strings> lines;
    for (const auto& other : repository.parents(merge)) {
      if (Strings branch = repository.line(parent, other); branch.size() > 1)
        lines.push_back(std::move(branch));
      // A history that was begun apart has nothing in common with ours.
      else if (branch.empty())
        lines.push_back(repository.between(parent, other));
    }
    return lines;
  };
  return {line,
          [&repository](const std::string& first, const std::string& last) {
            return repository.between(first, last);
          },
          branches};
}

}  // namespace

Builds::Builds(const BuildRange& build_range) : m_ready(build_range.ready) {
  if (build_range.repo.empty()) {
    m_holds = hold_builds(mapped(m_ready, &ReadyBuild::server));
    m_lineage = straight_lineage(mapped(m_ready, &ReadyBuild::name));
    return;
  }
  m_lineage =
      lineage_in(m_repository.emplace(build_range.repo, cache_folder()), build_range.good, build_range.bad);
  m_cache.emplace(*m_repository, build_range.recipe, cache_folder());
}

CachedBuild Builds::get(const std::string& name, const std::function<void(const std::string&)>& say) const {
  if (m_cache) return m_cache->get(name, say);
  return {std::ranges::find(m_ready, name, &ReadyBuild::name)->server};
}

}  // namespace bracket
