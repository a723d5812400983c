#include "base/os/shell.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace bracket {
namespace {

// In a session of its own, out of reach of our terminal's Ctrl-C. `fds` become its 0, 1, 2 and 3; a negative
// one is /dev/null. Gives -1, with errno set, when it cannot start.
pid_t spawn_shell(Strings arguments, const Environment& extra, std::array<int, 4> fds) {
  arguments.insert(arguments.begin(), {"/bin/sh", "-c"});
  Environment env = extra;
  env.merge(current_environment());
  auto variables = assignments(env);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int target = 0; const int fd : fds) {
    if (fd >= 0) posix_spawn_file_actions_adddup2(&actions, fd, target);
    if (fd < 0 && target <= STDERR_FILENO)
      posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    ++target;
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
  pid_t child = -1;
  const int error = posix_spawn(&child, "/bin/sh", &actions, &attributes, c_strings(arguments).data(),
                                c_strings(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  return error == 0 ? child : -1;
}

}  // namespace

// The output is not a pipe: a server that it starts would keep that open, and die of it once we are gone.
ShellRun::ShellRun(const std::string& command, const Environment& env, std::string_view input)
    : m_output(open("/tmp", O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600)) {
  const Fd source(memfd_create("input", MFD_CLOEXEC));
  write_all(source.get(), input);
  seek(source, 0);
  m_child = spawn_shell({command}, env, {source.get(), m_output.get(), m_output.get(), -1});
  if (m_child < 0) m_exit = Exit{.start_error = errno};
}

std::optional<Exit> ShellRun::exit() {
  if (int status = 0; !m_exit && waitpid(m_child, &status, WNOHANG) != 0)
    m_exit = WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)} : Exit{.code = WEXITSTATUS(status)};
  return m_exit;
}

void ShellRun::kill() {
  if (m_exit) return;
  ::kill(-m_child, SIGKILL);
  waitpid(m_child, nullptr, 0);
  m_exit = Exit{.signal = SIGKILL};
}

std::string ShellRun::output(std::size_t limit) const {
  return read_file(fmt::format("/proc/self/fd/{}", m_output.get()), limit).value_or("");
}

DeadMansSwitch::DeadMansSwitch(const std::string& command, const Environment& env, const Fd& lock) {
  std::array<int, 2> ends{};
  if (command.empty() || pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const Fd reader(ends[0]);
  m_pipe = Fd(ends[1]);
  // A second is ample for the guards to take our servers down.
  m_watcher = spawn_shell({R"(read -r _ || { sleep 1; exec /bin/sh -c "$0" 3<&-; })", command}, env,
                          {reader.get(), -1, -1, lock.get()});
}

DeadMansSwitch::~DeadMansSwitch() {
  if (m_watcher < 0) return;
  write_all(m_pipe.get(), "\n");
  waitpid(m_watcher, nullptr, 0);
}

}  // namespace bracket
