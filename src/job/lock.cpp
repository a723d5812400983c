#include "job/lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/interrupt.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

bool uses_this_machine(const Plan& plan) {
  return std::ranges::any_of(plan.sides, [](const Side& side) {
    return side.url ? is_loopback(*side.url) : side.command.wrapping != Wrapping::ssh;
  });
}

// It must be the same for every user, whatever the environment. On some systems only root may write to
// /run/lock.
std::string machine_lock() {
  std::error_code ignored;
  const bool is_shared =
      (fs::status("/run/lock", ignored).permissions() & fs::perms::others_write) != fs::perms::none &&
      is_folder("/run/lock");
  return is_shared ? "/run/lock/llama-bracket.lock" : "/tmp/llama-bracket.lock";
}

// The file is never written. In a shared folder, O_CREAT is refused for one that another user has made.
Fd open_lock(const std::string& path) {
  constexpr int k_flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
  Fd file(open(path.c_str(), k_flags | O_CREAT | O_EXCL, 0644));
  if (file) fchmod(file.get(), 0644);
  if (!file && errno == EEXIST) file = Fd(open(path.c_str(), k_flags));
  if (!file)
    throw InputError("the lock '{}' cannot be opened: {}; give another with --lock, or --no-lock", path,
                     last_error());
  return file;
}

std::string holder_of(int fd) {
  struct stat status {};
  fstat(fd, &status);
  for (const auto& line : split(read_file("/proc/locks", 1U << 20U).value_or(""), '\n')) {
    auto words = split(line, ' ');
    std::erase(words, "");
    if (words.size() > 5 && words[1] == "FLOCK" && words[5].ends_with(fmt::format(":{}", status.st_ino)))
      return fmt::format("another run (process {})", words[4]);
  }
  return "another run";
}

}  // namespace

Fd take_lock(const Plan& plan, const JobOptions& job, const std::function<void(const std::string&)>& say) {
  if (!job.locks || (job.lock.empty() && job.before.empty() && !uses_this_machine(plan))) return {};
  const std::string path = job.lock.empty() ? machine_lock() : job.lock;
  Fd file = open_lock(path);
  const auto is_held = [&] { return flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; };
  if (!is_held()) return file;
  const std::string who = fmt::format("{} holds the lock {}", holder_of(file.get()), path);
  const double limit_s = job.lock_wait_s.value_or(plan.budget_s);
  if (limit_s > 0)
    say(fmt::format("{}; waiting up to {} (--lock-wait), since two runs would slow each other", who,
                    format_seconds(limit_s)));
  for (const double deadline = now_s() + limit_s; now_s() < deadline && !interrupted();) {
    pause_for(0.1);
    if (!is_held()) return file;
  }
  throw RunError(who +
                 ", so nothing was launched. Run again later, raise --lock-wait, or for another GPU give "
                 "another --lock FILE");
}

}  // namespace bracket
