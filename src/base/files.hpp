#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/file.hpp"

namespace bracket {

// At most `limit` bytes from `offset` on, or nothing when the file cannot be read.
std::optional<std::string> read_file(const fs::path& path, std::size_t limit, std::size_t offset = 0);

// A file that a user saved, as clean UTF-8 with \n line ends. It may be UTF-8, or Windows' UTF-16 with its
// byte-order mark. Throws InputError, naming `what` it was wanted for.
std::string read_text_file(const fs::path& path, std::string_view what, std::size_t limit);

enum class Readers { owner, anyone };

// Replaces the file in one step, so that no reader sees half of it. Throws RunError.
void write_file(const fs::path& path, std::string_view content, Readers readers = Readers::owner);

// Only its owner may enter it from then on.
void make_private(const fs::path& folder);

// Expands a leading "~", which no shell does inside quotes or after "label=".
std::string expand_home(std::string_view path);

// With "~" expanded, and the present folder in front of a relative path.
std::string absolute_path(std::string_view typed);

// Ours, under $XDG_CACHE_HOME or ~/.cache.
fs::path cache_folder();

inline std::string base_name(const fs::path& path) {
  return path.filename().string();
}

// Sorted. Empty when the folder cannot be read.
std::vector<fs::path> list_folder(const fs::path& folder);

// The program that running `name` would start, or nothing.
std::optional<fs::path> find_on_path(std::string_view name, std::string_view search_path);

// These answer false, instead of throwing, for a path that is too long or not ours to read.
bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);
bool is_program(const fs::path& path);

// A private folder that is removed with its content.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const fs::path& path() const { return m_path; }
  // Leaves the folder in place, for when a message points into it.
  void keep() { m_kept = true; }

 private:
  fs::path m_path;
  bool m_kept = false;
};

}  // namespace bracket
