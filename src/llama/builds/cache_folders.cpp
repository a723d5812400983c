#include "llama/builds/cache_folders.hpp"

#include <regex>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/os/inspect.hpp"
#include "base/os/interrupt.hpp"
#include "base/units.hpp"

namespace bracket {
namespace {

// It is written last, holds the folder's size, and has the time of its last use.
constexpr const char* k_complete_mark = "build/.llama-bracket-built";
constexpr const char* k_download = ".part";

fs::path beside(fs::path folder, const char* extension) {
  return folder += extension;
}

// The user may keep anything beside our folders, also a copy of one, or a link to one that was moved.
bool is_ours(const fs::path& folder) {
  static const std::regex k_name("([0-9a-f]{9}|b[0-9]+|cudart)-[0-9a-f]{12}");
  std::error_code ignored;
  return fs::is_directory(fs::symlink_status(folder, ignored)) &&
         std::regex_match(base_name(folder), k_name) && is_file(beside(folder, ".lock"));
}

bool serves(const fs::path& folder) {
  std::error_code ignored;
  const std::string inside = fs::canonical(folder, ignored) / "";
  return std::ranges::any_of(all_processes(), [&](Pid it) { return program_of(it).starts_with(inside); });
}

// Its lock, not yet taken. Whoever uses the folder shares it, and whoever fills or deletes it has it alone.
Fd open_claim(const fs::path& folder) {
  std::error_code ignored;  // opening tells of it
  fs::create_directories(folder.parent_path(), ignored);
  Fd file = open_file(beside(folder, ".lock"), Open::replace_public);
  if (!file)
    throw RunError("cannot write in '{}': {}; set XDG_CACHE_HOME to a folder with room",
                   folder.parent_path().string(), last_error());
  return file;
}

// Deletes those of our folders that were broken off, and those that were used longest ago, down to the limit.
// One that is held stays, and so does one from which any server is running.
void keep_to_limit(const fs::path& builds, std::uintmax_t limit_bytes) {
  auto folders = filtered(list_folder(builds), is_ours);
  std::ranges::sort(folders, std::greater(), [](const fs::path& it) {
    std::error_code ignored;
    return fs::last_write_time(it / k_complete_mark, ignored);
  });
  double bytes = 0;
  for (const fs::path& folder : folders) {
    bytes += to_number(read_file(folder / k_complete_mark, 32).value_or("")).value_or(0);
    // One with no mark was broken off, unless it is being built just now.
    if (bytes <= static_cast<double>(limit_bytes) && is_complete(folder)) continue;
    const Fd claim = open_claim(folder);
    if (!try_lock(claim, Lock::exclusive) || serves(folder)) continue;
    std::error_code ignored;
    for (const fs::path& it : {folder / k_complete_mark, folder, log_beside(folder)})
      fs::remove_all(it, ignored);
  }
  // Nobody has come back for these.
  for (const fs::path& it : list_folder(builds)) {
    std::error_code ignored;
    if (it.extension() == k_download && is_file(fs::path(it).replace_extension(".lock")) &&
        fs::file_time_type::clock::now() - fs::last_write_time(it, ignored) > std::chrono::days(7))
      fs::remove(it, ignored);
  }
}

void fill_folder(const fs::path& folder, const std::function<std::uintmax_t()>& fill) {
  std::error_code ignored;
  try {
    fs::remove_all(folder);
    write_file(folder / k_complete_mark, std::to_string(fill()));
  } catch (const fs::filesystem_error& error) {
    for (const fs::path& it : {folder, download_beside(folder)}) fs::remove_all(it, ignored);
    throw RunError(
        "cannot write in '{}': {}; make room there, or set XDG_CACHE_HOME to a folder that has some",
        folder.parent_path().string(), error.code().message());
  } catch (const Error&) {
    fs::remove_all(folder, ignored);
    throw;
  }
}

std::vector<fs::path> folders_holding(const Strings& paths) {
  std::vector<fs::path> folders;
  for (const auto& path : paths) {
    std::error_code ignored;
    for (fs::path it = fs::canonical(path, ignored); it.has_relative_path(); it = it.parent_path()) {
      if (is_ours(it)) add_once(folders, it);
    }
  }
  return folders;
}

}  // namespace

CachedBuild use_cached(const fs::path& folder, std::uintmax_t limit_bytes,
                       const std::function<std::uintmax_t()>& fill) {
  CachedBuild found{folder / k_cached_server, open_claim(folder)};
  // Another run may be filling the same.
  while (!try_lock(found.hold, Lock::shared) || !is_complete(folder)) {
    if (interrupted()) throw RunError("it was interrupted");
    if (!try_lock(found.hold, Lock::exclusive))
      pause_for(0.2);
    else if (!is_complete(folder))
      fill_folder(folder, fill);
  }
  mark_used(folder);
  keep_to_limit(folder.parent_path(), limit_bytes);
  return found;
}

fs::path cached_folder(const fs::path& builds, const std::string& hash, const std::string& key) {
  return builds / fmt::format("{}-{}", hash.substr(0, 9), key.substr(0, 12));
}

fs::path log_beside(const fs::path& folder) {
  return beside(folder, ".log");
}

fs::path download_beside(const fs::path& folder) {
  return beside(folder, k_download);
}

std::vector<Fd> hold_builds(const Strings& paths) {
  return mapped(folders_holding(paths), [](const fs::path& it) {
    Fd hold = open_file(beside(it, ".lock"), Open::read);
    try_lock(hold, Lock::shared);
    mark_used(it);
    return hold;
  });
}

bool is_complete(const fs::path& folder) {
  return is_file(folder / k_complete_mark) &&
         (is_program(folder / k_cached_server) || is_folder(folder / k_cached_runtime));
}

void mark_used(const fs::path& folder) {
  std::error_code ignored;
  fs::last_write_time(folder / k_complete_mark, fs::file_time_type::clock::now(), ignored);
}

std::uintmax_t cache_limit_bytes() {
  constexpr const char* k_variable = "LLAMA_BRACKET_BUILD_CACHE";
  const std::string given = variable(current_environment(), k_variable);
  return static_cast<std::uintmax_t>(parse_mib(k_variable, given.empty() ? "20G" : given) * (1U << 20U));
}

}  // namespace bracket
