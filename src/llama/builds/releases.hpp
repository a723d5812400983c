#pragma once

#include "llama/builds/cache_folders.hpp"
#include "llama/builds/release_list.hpp"

namespace bracket {

// Upstream's prebuilt servers for this system and one backend. The network is used only for what the cache
// lacks. Its faults are WebErrors.
class Releases {
 public:
  // Throws InputError.
  Releases(Backend backend, const fs::path& cache);

  struct Resolved {
    int number = 0;
    ChosenAssets assets;
    std::string warning;
  };
  // "b9222", "latest" or "v1.0.0". Throws InputError, which says what there is instead.
  Resolved resolve(const std::string& ref) const;

  // Whether that build has an archive for us.
  bool has(int number) const;
  // The same, where that needs no request.
  std::optional<bool> known(int number) const;

  // Downloads and unpacks it, unless it is there. Throws BuildError where the archive is to blame.
  CachedBuild get(int number, const Reporter& reporter) const;

 private:
  std::optional<ChosenAssets> choose(const Release& release) const {
    return choose_assets(release, m_backend, m_platform);
  }
  fs::path folder_of(int number, const Asset& asset) const;
  bool is_unpacked(const Release& release) const;
  Release release(int number) const;
  std::optional<Release> kept(int number) const;
  Resolved resolve_latest() const;
  Resolved resolve_number(int number) const;
  [[noreturn]] void refuse(const Release& release) const;

  Backend m_backend;
  Platform m_platform = own_platform();
  ReleaseList m_list;
  fs::path m_builds;
  std::uintmax_t m_limit_bytes = cache_limit_bytes();
  mutable std::map<int, bool> m_known;
  mutable int m_misses = 0;  // in a row
};

}  // namespace bracket
