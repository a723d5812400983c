#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/os/fd.hpp"

// What std::filesystem cannot do with a file. After a failure, last_error() says why.
namespace bracket {

namespace fs = std::filesystem;

std::string last_error();

// A file that is made is its owner's alone, unless it is `public`.
enum class Open {
  read,  // a folder too, to lock it
  read_and_write,
  replace,
  replace_public,
  append,      // to one that exists
  append_new,  // fails if it exists
  append_or_make,
  public_lock  // is made if need be, and never written
};
Fd open_file(const fs::path& path, Open how);

bool write_all(int fd, std::string_view content);
// From the present position. Gives 0 at the end, and nothing for a failure.
std::optional<std::size_t> read_some(const Fd& file, std::span<char> buffer);
bool seek(const Fd& file, std::uintmax_t offset);
bool truncate_file(const Fd& file, std::uintmax_t size);
void flush_to_disk(const Fd& file);
bool make_file_private(const Fd& file);

// A lock ends when its file is closed, however we end.
enum class Lock { shared, exclusive };
// False only when another holds it. On a file system without locks, everyone gets it.
bool try_lock(const Fd& file, Lock kind);
bool wait_for_lock(const Fd& file, Lock kind);
// The number of the process that holds it; empty when that cannot be told.
std::string lock_holder(const Fd& file);
// The same for every user, whatever the environment.
fs::path folder_for_machine_locks();

struct FileStatus {
  bool is_regular = false;
  std::uintmax_t size = 0;
  std::uintmax_t device = 0;
  std::uintmax_t inode = 0;
  unsigned owner = 0;
  std::timespec written{};
  std::timespec changed{};  // in any way; unlike `written`, no program can set it back
};
std::optional<FileStatus> file_status(const Fd& file);
std::optional<FileStatus> file_status(const fs::path& path);
std::optional<FileStatus> link_status(const fs::path& path);

bool may_run(const fs::path& path);
bool may_write(const fs::path& path);

// A new private folder, whose name begins with `prefix`.
std::optional<fs::path> make_unique_folder(const fs::path& prefix);

// With *, ? and [abc], as in a shell. A * also matches a slash.
bool matches_wildcards(const std::string& pattern, const std::string& text);

}  // namespace bracket
