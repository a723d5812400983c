#include "base/os/file.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

int flags_of(Lock kind) {
  return kind == Lock::shared ? LOCK_SH : LOCK_EX;
}

// In a shared folder, O_CREAT is refused for a file that another user has made.
Fd open_public_lock(const fs::path& path) {
  constexpr int k_flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
  Fd file(open(path.c_str(), k_flags | O_CREAT | O_EXCL, 0644));
  if (file) fchmod(file.get(), 0644);
  return file || errno != EEXIST ? std::move(file) : Fd(open(path.c_str(), k_flags));
}

template <class Look>
std::optional<FileStatus> status_by(Look look) {
  struct stat it {};
  if (look(&it) != 0) return std::nullopt;
  return FileStatus{S_ISREG(it.st_mode), static_cast<std::uintmax_t>(it.st_size),
                    it.st_dev,           it.st_ino,
                    it.st_uid,           it.st_mtim,
                    it.st_ctim};
}

}  // namespace

void Fd::close() {
  if (m_fd >= 0) ::close(std::exchange(m_fd, -1));
}

std::string last_error() {
  return std::generic_category().message(errno);
}

Fd open_file(const fs::path& path, Open how) {
  const auto with = [&](int flags, mode_t mode = 0600) {
    return Fd(open(path.c_str(), flags | O_CLOEXEC, mode));
  };
  switch (how) {
    case Open::read:
      return with(O_RDONLY);
    case Open::read_and_write:
      return with(O_RDWR | O_CREAT);
    case Open::replace:
      return with(O_WRONLY | O_CREAT | O_TRUNC);
    case Open::replace_public:
      return with(O_RDWR | O_CREAT | O_TRUNC, 0666);  // NFS gives a shared lock only to a reader
    case Open::append:
      return with(O_WRONLY | O_APPEND);
    case Open::append_new:
      return with(O_WRONLY | O_APPEND | O_CREAT | O_EXCL);
    case Open::append_or_make:
      return with(O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK);  // a named pipe must not make us wait
    case Open::public_lock:
      return open_public_lock(path);
  }
  return {};
}

bool write_all(int fd, std::string_view content) {
  while (!content.empty()) {
    const ssize_t count = write(fd, content.data(), content.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) content.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

std::optional<std::size_t> read_some(const Fd& file, std::span<char> buffer) {
  ssize_t count = 0;
  while ((count = read(file.get(), buffer.data(), buffer.size())) < 0) {
    if (errno != EINTR) return std::nullopt;
  }
  return static_cast<std::size_t>(count);
}

bool seek(const Fd& file, std::uintmax_t offset) {
  return lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) >= 0;
}

bool truncate_file(const Fd& file, std::uintmax_t size) {
  return ftruncate(file.get(), static_cast<off_t>(size)) == 0;
}

void flush_to_disk(const Fd& file) {
  fdatasync(file.get());
}

bool make_file_private(const Fd& file) {
  return fchmod(file.get(), 0600) == 0;
}

bool try_lock(const Fd& file, Lock kind) {
  return flock(file.get(), flags_of(kind) | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool wait_for_lock(const Fd& file, Lock kind) {
  return flock(file.get(), flags_of(kind)) == 0;
}

std::string lock_holder(const Fd& file) {
  const std::string inode = fmt::format(":{}", file_status(file).value_or(FileStatus()).inode);
  for (const auto& line : split(read_file("/proc/locks", 1U << 20U).value_or(""), '\n')) {
    auto words = split(line, ' ');
    std::erase(words, "");
    if (words.size() > 5 && words[1] == "FLOCK" && words[5].ends_with(inode)) return words[4];
  }
  return "";
}

// On some systems only root may write to /run/lock.
fs::path folder_for_machine_locks() {
  std::error_code ignored;
  const bool is_shared = is_folder("/run/lock") && (fs::status("/run/lock", ignored).permissions() &
                                                    fs::perms::others_write) != fs::perms::none;
  return is_shared ? "/run/lock" : "/tmp";
}

std::optional<FileStatus> file_status(const Fd& file) {
  return status_by([&](struct stat* it) { return fstat(file.get(), it); });
}

std::optional<FileStatus> file_status(const fs::path& path) {
  return status_by([&](struct stat* it) { return stat(path.c_str(), it); });
}

std::optional<FileStatus> link_status(const fs::path& path) {
  return status_by([&](struct stat* it) { return lstat(path.c_str(), it); });
}

bool may_run(const fs::path& path) {
  return access(path.c_str(), X_OK) == 0;
}

bool may_write(const fs::path& path) {
  return access(path.c_str(), W_OK) == 0;
}

std::optional<fs::path> make_unique_folder(const fs::path& prefix) {
  std::string name = prefix.string() + "XXXXXX";
  return mkdtemp(name.data()) == nullptr ? std::nullopt : std::optional<fs::path>(name);
}

bool matches_wildcards(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

}  // namespace bracket
