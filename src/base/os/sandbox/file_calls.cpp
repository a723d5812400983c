// Calls that name a file. One that would change it is turned to a copy.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/os/inspect.hpp"
#include "base/os/sandbox/calls.hpp"
#include "base/os/sandbox/walls.hpp"

namespace bracket {
namespace {

enum class FileUse { look, open, create, change, remove };

constexpr int k_none = -1;

// Which of a call's arguments are what.
struct PathArgument {
  FileUse use = FileUse::look;
  int path = 0;
  int folder = k_none;
  bool follows_link = false;
  int flags = k_none;  // those of open, or AT_SYMLINK_NOFOLLOW
};

const std::vector<PathArgument>* path_arguments(long call) {
  using enum FileUse;
  static const std::map<long, std::vector<PathArgument>> k_calls = {
      {SYS_openat, {{open, 1, 0, true, 2}}},
      {SYS_newfstatat, {{look, 1, 0, true, 3}}},
      {SYS_statx, {{look, 1, 0, true, 2}}},
      {SYS_faccessat, {{look, 1, 0, true}}},
      {SYS_faccessat2, {{look, 1, 0, true, 3}}},
      {SYS_readlinkat, {{look, 1, 0}}},
      {SYS_chdir, {{look, 0, k_none, true}}},
      {SYS_statfs, {{look, 0, k_none, true}}},
      {SYS_mkdirat, {{create, 1, 0}}},
      {SYS_mknodat, {{create, 1, 0}}},
      {SYS_symlinkat, {{create, 2, 1}}},
      {SYS_linkat, {{change, 1, 0}, {create, 3, 2}}},
      {SYS_fchmodat, {{change, 1, 0, true}}},
      {SYS_utimensat, {{change, 1, 0, true, 3}}},
      {SYS_truncate, {{change, 0, k_none, true}}},
      {SYS_unlinkat, {{remove, 1, 0}}},
      {SYS_renameat, {{change, 1, 0}, {remove, 3, 2}}},
      {SYS_renameat2, {{change, 1, 0}, {change, 3, 2}}},
#ifdef __x86_64__
      {SYS_open, {{open, 0, k_none, true, 1}}},
      {SYS_creat, {{remove, 0, k_none, true}}},
      {SYS_stat, {{look, 0, k_none, true}}},
      {SYS_lstat, {{look, 0}}},
      {SYS_access, {{look, 0, k_none, true}}},
      {SYS_readlink, {{look, 0}}},
      {SYS_mkdir, {{create, 0}}},
      {SYS_mknod, {{create, 0}}},
      {SYS_symlink, {{create, 1}}},
      {SYS_link, {{change, 0}, {create, 1}}},
      {SYS_chmod, {{change, 0, k_none, true}}},
      {SYS_unlink, {{remove, 0}}},
      {SYS_rmdir, {{remove, 0}}},
      {SYS_rename, {{change, 0}, {remove, 1}}},
#endif
  };
  const auto found = k_calls.find(call);
  return found == k_calls.end() ? nullptr : &found->second;
}

// 0 when there is no such file.
mode_t kind_of_file(const std::string& file) {
  struct stat status {};
  return lstat(file.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

// The file to use in place of the one that was named, which is empty where that will do; or the call's
// result.
using Redirection = std::variant<std::string, long>;

Redirection to_copy(const CallScene& scene, const std::string& path, bool keeps_content) {
  if (const int error = scene.files.make_copy(path, keeps_content)) return -error;
  // Python's caches are no doing of the script's.
  if (!contains(path, "/__pycache__")) scene.note(SandboxedChange::Kind::file);
  return scene.files.location(path);
}

bool is_own_stream(const CallScene& scene, const std::string& path) {
  const Strings parts = split(path, '/');
  return path.starts_with(scene.scratch + "/") ||
         (parts.size() == 5 && parts[1] == "proc" && parts[3] == "fd" && kind_of_file(path) == S_IFLNK &&
          scene.is_inside(std::atoi(parts[2].c_str())));
}

Redirection for_opening(const CallScene& scene, const FileView::Place& place, int flags) {
  const std::string& path = place.path;
  const mode_t kind = kind_of_file(scene.files.location(path));
  const bool writes = (flags & (O_ACCMODE | O_TRUNC)) != 0 || ((flags & O_CREAT) != 0 && kind == 0);
  if (is_own_stream(scene, path) || scene.files.is_copy(path) ||
      (kind == S_IFCHR && is_harmless_device(path))) {
    scene.caller().was_refused |= is_gpu_device(path);  // its driver will turn down any change
    return scene.files.location(path);
  }
  if ((flags & O_TMPFILE) == O_TMPFILE) return scene.scratch;
  if (kind == S_IFDIR && writes) return -EISDIR;
  if (kind == S_IFDIR) return scene.files.listing(path);
  if (scene.files.hides_any() && path.starts_with("/proc/") && contains(path, "/net/tcp")) return "/dev/null";
  if (kind == S_IFLNK && !path.starts_with("/proc/")) return -ELOOP;
  // Even reading would take something away from a terminal or another's pipe.
  if (kind != 0 && kind != S_IFREG && (flags & O_PATH) == 0) {
    scene.note(SandboxedChange::Kind::file);
    return "/dev/null";
  }
  if (!writes) return place.is_plain ? "" : path;
  if (kind == 0 && (flags & O_CREAT) == 0) return -ENOENT;
  return to_copy(scene, path, (flags & O_TRUNC) == 0);
}

Redirection redirection_of(const CallScene& scene, const PathArgument& argument) {
  const StoppedCall& call = scene.call;
  const std::string named = call.string_at(call.argument(argument.path));
  const int flags = argument.flags == k_none ? 0 : call.int_argument(argument.flags);
  if (named.empty()) return argument.use == FileUse::look ? Redirection("") : -ENOENT;
  const int folder = argument.folder == k_none ? AT_FDCWD : call.int_argument(argument.folder);
  const bool keeps_link =
      (flags & (argument.use == FileUse::open ? O_NOFOLLOW | O_EXCL : AT_SYMLINK_NOFOLLOW)) != 0;
  const FileView::Place place = scene.files.find(call.task(),
                                                 named.starts_with('/') ? ""
                                                 : folder == AT_FDCWD   ? folder_of(call.task())
                                                                        : scene.open_file(folder),
                                                 named, argument.follows_link && !keeps_link);
  if (place.error != 0) return -place.error;
  if ((flags & O_ACCMODE) == O_RDONLY || argument.use == FileUse::look)
    scene.caller().looked_at.insert(place.path);
  if (argument.use == FileUse::open) return for_opening(scene, place, flags);
  const std::string file = scene.files.location(place.path);
  if (argument.use == FileUse::look) return place.is_plain ? "" : file;
  const mode_t kind = kind_of_file(file);
  if (argument.use == FileUse::create && kind != 0) return -EEXIST;
  if (argument.use == FileUse::change && kind == 0 && argument.follows_link) return -ENOENT;
  // Nothing that follows depends on a real folder's mode or time.
  if (argument.follows_link && kind == S_IFDIR && !scene.files.is_copy(place.path)) {
    scene.note(SandboxedChange::Kind::file);
    return 0;
  }
  return to_copy(scene, place.path, argument.use == FileUse::change);
}

}  // namespace

std::string CallScene::open_file(int fd) const {
  std::error_code ignored;
  return fs::read_symlink(process_file(call.task(), fmt::format("fd/{}", fd)), ignored);
}

bool settle_file_call(const CallScene& scene) {
  if (scene.call.number() == SYS_utimensat && scene.call.argument(1) == 0)
    return false;  // it is of an open file
  const auto* arguments = path_arguments(scene.call.number());
  for (const PathArgument& argument : arguments == nullptr ? std::vector<PathArgument>() : *arguments) {
    const Redirection redirection = redirection_of(scene, argument);
    if (const long* result = std::get_if<long>(&redirection)) {
      scene.call.skip(*result);
      break;
    }
    if (const auto& file = std::get<std::string>(redirection); !file.empty())
      scene.call.set_argument(argument.path, file);
  }
  return arguments != nullptr;
}

}  // namespace bracket
