#include "base/os/guard.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstring>

#include "base/clock.hpp"
#include "base/files.hpp"

namespace bracket {
namespace {

constexpr double k_orderly_grace_s = 5;
constexpr double k_orphaned_grace_s = 0.3;
constexpr double k_stop_command_s = 60;
constexpr double k_stopped_grace_s = 15;
constexpr std::size_t k_longest_secret = 8192;

void tell(int control, GuardMessage::Kind kind, int value) {
  const GuardMessage message{kind, value};
  send(control, &message, sizeof message, MSG_NOSIGNAL);
}

// Copies the server's output to its log, so that no secret is ever on the disk.
class LogPump {
 public:
  LogPump(int from, const GuardSetup& setup) : m_from(from), m_setup(setup) {}

  // False when there was nothing to read.
  bool pump() {
    const ssize_t count = read(m_from, m_buffer.data() + m_held, m_buffer.size() - m_held);
    if (count == 0) m_from = -1;
    if (count <= 0) return false;
    const std::string_view text(m_buffer.data(), m_held + static_cast<std::size_t>(count));
    m_held = 0;
    for (const std::string_view secret : m_setup.secrets) {
      for (auto at = text.find(secret); at != std::string_view::npos; at = text.find(secret, at + 1)) {
        std::memset(m_buffer.data() + at, '*', secret.size());
      }
      // The rest of a secret may come with the next read.
      for (std::size_t length = std::min({secret.size() - 1, text.size(), k_longest_secret}); length > m_held;
           --length) {
        if (text.ends_with(secret.substr(0, length))) m_held = length;
      }
    }
    write_all(m_setup.log, text.substr(0, text.size() - m_held));
    std::memmove(m_buffer.data(), text.data() + text.size() - m_held, m_held);
    return true;
  }

  void drain() {
    while (pump()) {
    }
    write_all(m_setup.log, {m_buffer.data(), m_held});
  }

  int source() const { return m_from; }

 private:
  int m_from;
  const GuardSetup& m_setup;
  std::array<char, 65536> m_buffer{};
  std::size_t m_held = 0;
};

[[noreturn]] void become(char* const* argv, const GuardSetup& setup, int output, pid_t guard) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != guard) _exit(127);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ}) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  if (setup.folder == nullptr || chdir(setup.folder) == 0) execve(argv[0], argv, setup.envp);
  if (argv == setup.argv) tell(setup.control, GuardMessage::Kind::not_started, errno);
  _exit(127);
}

// A copy of another guard's socket, or of our caller's pipes, would keep those from ever ending.
void close_inherited(const GuardSetup& setup) {
  const int null = open("/dev/null", O_RDWR);
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) dup2(null, fd);
  const int highest = std::max(setup.control, setup.log);
  for (int fd = STDERR_FILENO + 1; fd < highest; ++fd) {
    if (fd != setup.control && fd != setup.log) close(fd);
  }
  closefrom(highest + 1);
}

// Leaves the child unreaped, so that its id cannot pass to a process that is not ours.
bool has_ended(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(child), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

// As a subreaper we inherit every descendant that left the process group.
void end_orphans() {
  while (true) {
    std::array<char, 4096> list{};
    const int file = open("/proc/thread-self/children", O_RDONLY);
    const ssize_t size = read(file, list.data(), list.size());
    close(file);
    pid_t orphan = 0;
    if (size > 0) std::from_chars(list.data(), list.data() + size, orphan);
    if (orphan <= 0) return;
    kill(orphan, SIGKILL);
    waitpid(orphan, nullptr, 0);
  }
}

class Watcher {
 public:
  Watcher(const GuardSetup& setup, int signals, std::array<int, 2> output)
      : m_setup(setup), m_signals(signals), m_output(output[1]), m_log(output[0], setup) {}

  // Returns when the server has ended, or has used up its grace.
  void watch(pid_t server) {
    while (!has_ended(server) && m_control >= 0 && !m_stop_requested) wait_for_news(-1);
    if (m_setup.stop_argv[0] != nullptr && (m_is_serving || !has_ended(server))) {
      run_stop_command();
      if (!ends_within(server, m_is_serving ? k_stopped_grace_s : 0) && m_is_serving)
        tell(m_setup.control, GuardMessage::Kind::ignored_stop, 0);
    }
    kill(-server, SIGTERM);
    kill(-server, SIGCONT);
    const double start = now_s();
    while (!has_ended(server) && now_s() < start + (m_control >= 0 ? k_orderly_grace_s : k_orphaned_grace_s))
      wait_for_news(20);
  }

  void drain() { m_log.drain(); }

 private:
  void wait_for_news(int limit_ms) {
    std::array<pollfd, 3> fds = {
        {{m_control, POLLIN, 0}, {m_signals, POLLIN, 0}, {m_log.source(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), limit_ms);
    if (fds[2].revents != 0) m_log.pump();
    signalfd_siginfo received{};
    if (fds[1].revents != 0 && read(m_signals, &received, sizeof received) < 0) return;
    char request = 0;
    if (fds[0].revents != 0 && read(m_control, &request, 1) <= 0) m_control = -1;
    m_stop_requested |= request == k_stop_request;
    m_is_serving |= request == k_serving_notice;
  }

  bool ends_within(pid_t child, double limit_s) {
    const double deadline = now_s() + limit_s;
    while (!has_ended(child) && now_s() < deadline) wait_for_news(20);
    return has_ended(child);
  }

  void run_stop_command() {
    const pid_t guard = getpid();
    const pid_t child = fork();
    if (child == 0) become(m_setup.stop_argv, m_setup, m_output, guard);
    if (child > 0) ends_within(child, k_stop_command_s);  // one that hangs goes with the orphans
  }

  const GuardSetup& m_setup;
  int m_control = m_setup.control;
  int m_signals;
  int m_output;
  LogPump m_log;
  bool m_stop_requested = false;
  bool m_is_serving = false;
};

}  // namespace

void run_guard(const GuardSetup& setup) {
  // Its own group and name keep it alive when the tool's group, or everything of the tool's name, is killed.
  setpgid(0, 0);
  prctl(PR_SET_NAME, "bracket-guard");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  signal(SIGCHLD, SIG_DFL);
  close_inherited(setup);

  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  const int signals = signalfd(-1, &child_ended, SFD_CLOEXEC);
  std::array<int, 2> output{};
  const pid_t guard = getpid();
  const pid_t server = signals >= 0 && pipe2(output.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (server == 0) become(setup.argv, setup, output[1], guard);
  if (server < 0) {
    tell(setup.control, GuardMessage::Kind::not_started, errno);
    _exit(1);
  }
  setpgid(server, server);
  fcntl(output[0], F_SETFL, O_NONBLOCK);

  Watcher watcher(setup, signals, output);
  watcher.watch(server);
  kill(-server, SIGKILL);
  kill(server, SIGKILL);
  int status = 0;
  waitpid(server, &status, 0);
  end_orphans();
  watcher.drain();
  tell(setup.control, GuardMessage::Kind::ended, status);
  _exit(0);
}

}  // namespace bracket
