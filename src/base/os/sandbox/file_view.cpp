#include "base/os/sandbox/file_view.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <deque>

#include "base/os/inspect.hpp"

namespace bracket {
namespace {

constexpr int k_most_links = 40;
constexpr std::size_t k_most_copied_bytes = 1U << 20U;

std::string parent_of(const std::string& path) {
  return path.substr(0, path.rfind('/'));
}

void put_parts_first(std::deque<std::string>& parts, std::string_view path) {
  const Strings more = split(path, '/');
  parts.insert(parts.begin(), more.begin(), more.end());
}

}  // namespace

FileView::FileView(const fs::path& scratch) : m_copies(scratch / "root") {
  fs::create_directory(m_copies);
}

FileView::Place FileView::find(pid_t task, const std::string& folder, const std::string& path,
                               bool follows_last_link) const {
  const std::string whole = path.starts_with('/') ? path : folder + "/" + path;
  std::deque<std::string> parts;
  put_parts_first(parts, as_seen(whole));
  Place place{.is_plain = !contains(whole, m_copies)};
  for (int links = 0; !parts.empty();) {
    std::string part = std::move(parts.front());
    parts.pop_front();
    if (part == "..") place.path = parent_of(place.path);
    if (is_one_of(part, {"", ".", ".."})) continue;
    const bool is_last = std::ranges::all_of(parts, &std::string::empty);
    if (is_last && !follows_last_link && parts.empty()) {
      place.path += "/" + part;
      break;
    }
    if (place.path == "/proc" && is_one_of(part, {"self", "thread-self"})) part = std::to_string(task);
    place.path += "/" + part;
    if (m_hidden.contains(place.path)) return {.error = ENOENT};
    place.is_plain &= !m_copied.contains(place.path);
    struct stat status {};
    const std::string file = location(place.path);
    if (lstat(file.c_str(), &status) != 0 && !is_last) return {.error = errno};
    if (!S_ISLNK(status.st_mode)) continue;
    std::error_code ignored;
    const std::string target = fs::read_symlink(file, ignored);
    // Only the kernel can follow a link to a pipe, or to a file that has no name.
    if (place.path.starts_with("/proc/") && is_last &&
        (contains(target, ":[") || target.ends_with(" (deleted)")))
      break;
    if (++links > k_most_links || target.empty()) return {.error = target.empty() ? EACCES : ELOOP};
    place.path = target.starts_with('/') ? "" : parent_of(place.path);
    put_parts_first(parts, as_seen(target));
  }
  if (m_hidden.contains(place.path)) return {.error = ENOENT};
  if (place.path.empty()) place.path = "/";
  place.is_plain &= !is_copy(place.path);
  return place;
}

bool FileView::is_copy(const std::string& path) const {
  for (std::string it = m_copied.empty() ? "" : path; !it.empty(); it = parent_of(it)) {
    if (m_copied.contains(it)) return true;
  }
  return false;
}

std::string FileView::location(const std::string& path) const {
  return is_copy(path) ? m_copies + path : path;
}

// A real file gets an empty one of its name beside the copies. `find` never leads to that.
std::string FileView::listing(const std::string& path) const {
  const auto first = m_copied.lower_bound(path + "/");
  const bool holds_copy = std::any_of(first, m_copied.lower_bound(path + "0"),
                                      [&](const std::string& it) { return parent_of(it) == path; });
  if (is_copy(path) || !holds_copy || path.starts_with("/proc")) return location(path);
  for (const fs::path& entry : list_folder(path)) {
    if (m_copied.contains(entry)) continue;
    const std::string name = m_copies + entry.string();
    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(entry, ignored);
    if (fs::is_symlink(status))
      fs::copy_symlink(entry, name, ignored);
    else if (fs::is_directory(status))
      mkdir(name.c_str(), 0700);
    else
      mknod(name.c_str(), S_IFREG | 0600, 0);
  }
  return m_copies + path;
}

int FileView::make_copy(const std::string& path, bool keeps_content) {
  if (is_copy(path)) return 0;
  struct stat status {};
  const bool exists = lstat(path.c_str(), &status) == 0;
  const bool may_write = (exists && S_ISREG(status.st_mode) && access(path.c_str(), W_OK) == 0) ||
                         access((parent_of(path) + "/").c_str(), W_OK) == 0;
  if (!may_write) return errno;
  const std::string copy = m_copies + path;
  std::error_code error;
  if (S_ISDIR(status.st_mode)) {
    // Its files would all have to be copied, unless they have been removed one by one.
    if (!std::ranges::all_of(list_folder(path), [&](const fs::path& it) { return is_copy(it); }))
      return ENOTEMPTY;
    fs::create_directories(copy, error);
  } else {
    fs::create_directories(parent_of(copy), error);
    fs::remove(copy, error);
  }
  if (S_ISLNK(status.st_mode)) {
    fs::copy_symlink(path, copy, error);
  } else if (exists && !S_ISDIR(status.st_mode)) {
    const bool has_content = keeps_content && S_ISREG(status.st_mode) && !path.starts_with("/proc/");
    write_file(copy, has_content ? read_file(path, k_most_copied_bytes).value_or("") : "");
    chmod(copy.c_str(), status.st_mode & 0777U);
    fs::last_write_time(copy, fs::last_write_time(path, error), error);
  }
  m_copied.insert(path);
  return 0;
}

void FileView::add(const std::string& path, const std::string& content) {
  fs::create_directories(parent_of(m_copies + path));
  write_file(m_copies + path, content);
  fs::permissions(m_copies + path, fs::perms::owner_all);
  m_copied.insert(path);
}

}  // namespace bracket
