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
  // It will be asked for again.
  void distrust(int number) const;
  const std::string& api() const { return m_api; }

  // Whether a page of the list has reached across this number. Unless it is kept, there is then no such
  // release.
  bool was_passed_over(int number) const;

  Release ask_for(int number) const;
  // A few, the newest first.
  std::vector<Release> ask_for_newest() const;
  // Keeps the page that has this number. The API lists only the newest 1,000, so there may be none.
  void ask_for_those_around(int number) const;
  // The build behind a version such as "v1.0.0", or behind what GitHub marks as "latest". 0 when there is
  // none.
  int ask_for_build_of(const std::string& version) const;

 private:
  // The numbers from the last release of a page to its first.
  struct Span {
    int oldest = 0;
    int newest = 0;
  };
  // An empty body for what does not exist.
  Fetched ask(const std::string& path) const;
  std::vector<Release> ask_for_page(int page, int size) const;
  fs::path spans_file() const;
  fs::path file_of(int number) const { return m_folder / (tag_of(number) + ".json"); }
  Release keep(Release release) const;

  fs::path m_folder;
  std::string m_api;
  std::string m_token;
  mutable std::vector<Span> m_spans;
  mutable std::map<int, Span> m_pages;  // of this run, since they move
};

}  // namespace bracket
