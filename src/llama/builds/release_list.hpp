#pragma once

#include "base/files.hpp"
#include "llama/builds/assets.hpp"
#include "llama/client/download.hpp"

namespace bracket {

// What GitHub's API says of upstream's releases. Its answers are kept, since it gives 60 an hour to those who
// have no token. Whatever asks it throws WebError.
class ReleaseList {
 public:
  // Throws InputError for a GITHUB_API_URL that will not do.
  explicit ReleaseList(const fs::path& cache);

  struct Kept {
    Release release;
    std::string api;  // that gave it
  };
  std::optional<Kept> kept(int number) const;
  // The newest first.
  std::vector<int> kept_numbers() const;
  void forget(int number) const;
  const std::string& api() const { return m_api; }

  // The API lists only the newest 1,000, so each is asked for by its tag.
  Release ask_for(int number) const;
  // A few, the newest first.
  std::vector<Release> ask_for_newest() const;
  // The build behind a version such as "v1.0.0", or behind what GitHub marks as "latest". 0 when there is
  // none.
  int ask_for_build_of(const std::string& version) const;

 private:
  std::optional<std::string> ask(const std::string& path) const;
  fs::path file_of(int number) const { return m_folder / (tag_of(number) + ".json"); }
  Release keep(Release release) const;

  fs::path m_folder;
  std::string m_api;
  std::string m_token;
};

}  // namespace bracket
