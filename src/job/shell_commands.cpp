#include "job/shell_commands.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "command/shown.hpp"
#include "util/clock.hpp"
#include "util/interrupt.hpp"
#include "util/process.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_output = 1U << 20U;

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

std::string wait_for(pid_t child, const ShellCommand& command) {
  int status = 0;
  for (const double deadline = now_s() + command.limit_s; waitpid(child, &status, WNOHANG) == 0;
       pause_for(0.01)) {
    if (now_s() < deadline && !interrupted()) continue;
    const std::string what =
        interrupted() ? "was interrupted" : "had not ended after " + format_seconds(command.limit_s);
    if (command.is_left_running)
      return what + ", and is left running; start a server in the background, with &";
    kill(-child, SIGKILL);
    waitpid(child, nullptr, 0);
    return what + ", and was killed";
  }
  if (status == 0) return "";
  return describe(WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)} : Exit{.code = WEXITSTATUS(status)});
}

}  // namespace

ShellResult run_shell(const ShellCommand& command) {
  const Fd input(memfd_create("input", MFD_CLOEXEC));
  write_all(input.get(), command.input);
  lseek(input.get(), 0, SEEK_SET);
  // Not a pipe: a server that it starts would keep that open, and die of it once we are gone.
  const Fd output(open("/tmp", O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600));
  const pid_t child = spawn_shell({command.text}, command.env, {input.get(), output.get(), output.get(), -1});
  if (child < 0) return {"could not be run: " + last_error()};
  masked_shell(command.text);  // so that what it hides is known, should the command print it
  ShellResult result{
      wait_for(child, command),
      masked_output(read_file(fmt::format("/proc/self/fd/{}", output.get()), k_most_output).value_or(""))};
  if (const std::string_view said = trim(result.output); !result.problem.empty() && !said.empty())
    result.problem += ": " + shorten(said.substr(said.rfind('\n') + 1), 300);
  return result;
}

ShellResult run_around(const std::string& name, const std::string& text, const Environment& env) {
  // Stopping or starting a service can take as long as loading a large model.
  constexpr double k_limit_s = 600;
  ShellResult result = run_shell({text, k_limit_s, name == "after", env});
  if (!result.problem.empty()) result.problem = fmt::format("the {} command {}", name, result.problem);
  return result;
}

DeadMansSwitch::DeadMansSwitch(const std::string& command, const Environment& env, int lock) {
  std::array<int, 2> ends{};
  if (command.empty() || pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const Fd reader(ends[0]);
  m_pipe = Fd(ends[1]);
  // A second is ample for the guards to take our servers down.
  m_watcher = spawn_shell({R"(read -r _ || { sleep 1; exec /bin/sh -c "$0" 3<&-; })", command}, env,
                          {reader.get(), -1, -1, lock});
}

DeadMansSwitch::~DeadMansSwitch() {
  if (m_watcher < 0) return;
  write_all(m_pipe.get(), "\n");
  waitpid(m_watcher, nullptr, 0);
}

}  // namespace bracket
