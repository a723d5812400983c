#pragma once

#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"

namespace bracket {

// "pull/123".
bool is_pull_request(std::string_view ref);

inline std::string short_hash(const std::string& commit) {
  return commit.substr(0, 9);
}

// The user's clone, which is only ever read. Worktrees and fetched pull requests belong to a repository of
// our own in the cache, which borrows the clone's objects. Commits are full hashes. A fault of git's is a
// RunError.
class Repository {
 public:
  // Throws InputError when `clone` is none.
  Repository(const fs::path& clone, const fs::path& cache);

  const fs::path& path() const { return m_clone; }

  // Nothing when the clone has no such commit, tag or branch.
  std::optional<std::string> find(const std::string& ref) const;
  // The same, but it fetches a pull request, and throws InputError for what does not exist.
  std::string resolve(const std::string& ref) const;

  std::string subject(const std::string& commit) const;
  Strings parents(const std::string& commit) const;
  // One line of descent that ends in `last`, oldest first. It begins with `first` if that is an ancestor, and
  // otherwise where the two parted. Empty when they have nothing in common.
  Strings line(const std::string& first, const std::string& last) const;
  // All that `last` has and `first` has not, oldest first.
  Strings between(const std::string& first, const std::string& last) const;

  void check_out(const std::string& commit, const fs::path& folder) const;

 private:
  std::string fetch_pull_request(const std::string& ref) const;
  std::string in_store(const Strings& words) const;

  fs::path m_clone;
  fs::path m_store;
  Strings m_lazy_remotes;  // git's -c options, for a clone that fetches its files as they are needed
};

}  // namespace bracket
