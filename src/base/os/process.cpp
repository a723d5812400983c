#include "base/os/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/os/guard.hpp"
#include "base/os/interrupt.hpp"
#include "base/units.hpp"

namespace bracket {
namespace {

// Freeing a model of hundreds of gigabytes takes a while, even after SIGKILL.
constexpr double k_longest_stop_s = 240;

void add_children(pid_t parent, std::vector<pid_t>& family) {
  for (const auto& thread : list_folder(fmt::format("/proc/{}/task", parent))) {
    for (const auto& word : split(read_file(thread / "children", 65536).value_or(""), ' ')) {
      if (const auto child = to_number(word)) family.push_back(static_cast<pid_t>(*child));
    }
  }
}

bool ends_within(const std::vector<pid_t>& processes, double limit_s) {
  const double deadline = now_s() + limit_s;
  while (std::ranges::any_of(processes, is_running_process) && now_s() < deadline && !interrupted())
    pause_for(0.02);
  return std::ranges::none_of(processes, is_running_process);
}

}  // namespace

std::string describe(const Exit& exit) {
  if (exit.start_error != 0) return "could not be run: " + std::generic_category().message(exit.start_error);
  if (exit.signal == 0) return fmt::format("exited with code {}", exit.code);
  return fmt::format("was killed by signal {} ({})", exit.signal, signal_name(exit));
}

std::string signal_name(const Exit& exit) {
  const char* name = sigabbrev_np(exit.signal);
  return exit.signal == 0 ? "" : fmt::format("SIG{}", name == nullptr ? "?" : name);
}

bool was_killed(const Exit& exit) {
  return exit.signal == SIGKILL;
}

bool was_ended_from_outside(const Exit& exit) {
  constexpr std::array k_signals = {SIGKILL, SIGTERM, SIGINT, SIGHUP};
  constexpr int k_shell_offset = 128;
  constexpr int k_ssh_lost_contact = 255;
  if (exit.signal != 0) return has(k_signals, exit.signal);
  return exit.succeeded() || exit.code == k_ssh_lost_contact || has(k_signals, exit.code - k_shell_offset);
}

Process::Process(const Invocation& invocation, const fs::path& log, const Strings& secrets) {
  const Fd log_file(open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!log_file) throw RunError("cannot write '{}': {}", log.string(), last_error());
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw RunError("cannot open a socket: " + last_error());
  m_control = Fd(ends[0]);
  const Fd guard_end(ends[1]);

  Strings arguments = invocation.argv;
  auto variables = assignments(invocation.env);
  const auto argv = c_strings(arguments);
  Strings stop_arguments = invocation.stop;
  const auto stop_argv = c_strings(stop_arguments);
  const auto envp = c_strings(variables);
  const char* folder = invocation.folder.empty() ? nullptr : invocation.folder.c_str();

  m_guard = fork();
  if (m_guard < 0) throw RunError("cannot start a process: " + last_error());
  if (m_guard == 0)
    run_guard({argv.data(), envp.data(), folder, guard_end.get(), log_file.get(), secrets, stop_argv.data()});
}

Process::~Process() {
  stop();
}

std::optional<Exit> Process::wait(double limit_s) {
  const double deadline = now_s() + limit_s;
  while (!m_exit) {
    pollfd control{m_control.get(), POLLIN, 0};
    const int ready = poll(&control, 1, static_cast<int>(std::max(deadline - now_s(), 0.0) * 1000));
    if (ready == 0) break;
    if (ready < 0) continue;
    GuardMessage message{};
    const ssize_t size = recv(m_control.get(), &message, sizeof message, 0);
    if (size < 0 && (errno == EINTR || errno == ECONNRESET))
      continue;  // a reset only says that our request went unread
    if (size != sizeof message) {
      m_exit = Exit{.signal = SIGKILL};  // someone killed the guard, and the server went with it
    } else if (message.kind == GuardMessage::Kind::not_started) {
      m_start_error = message.value;
    } else if (message.kind == GuardMessage::Kind::ignored_stop) {
      m_ignored_stop = true;
    } else if (message.kind == GuardMessage::Kind::ended) {
      m_exit = WIFSIGNALED(message.value) ? Exit{.signal = WTERMSIG(message.value)}
                                          : Exit{.code = WEXITSTATUS(message.value)};
    }
    if (m_exit) {
      m_exit->start_error = m_start_error;
      waitpid(m_guard, nullptr, 0);
    }
  }
  return m_exit;
}

void Process::stop() {
  if (m_exit) return;
  send(m_control.get(), &k_stop_request, 1, MSG_NOSIGNAL);
  if (!wait(k_longest_stop_s)) m_exit = Exit{.signal = SIGKILL};
}

void Process::kill_family() const {
  for (const pid_t it : family()) kill(it, SIGKILL);
}

void Process::note_serving() {
  send(m_control.get(), &k_serving_notice, 1, MSG_NOSIGNAL);
}

std::vector<pid_t> Process::family() const {
  std::vector<pid_t> family;
  if (!m_exit) add_children(m_guard, family);
  for (std::size_t i = 0; i < family.size(); ++i) add_children(family[i], family);
  return family;
}

std::optional<int> Process::orphans_after_stop(const std::vector<pid_t>& children, double limit_s) const {
  constexpr double k_moment_s = 5;
  const pid_t parent = children.empty() ? 0 : status_of(children[0]).parent;
  if (!has(family(), parent)) return std::nullopt;
  // The guard would kill what is left at once, and so hide it. It does that when it goes on.
  kill(m_guard, SIGSTOP);
  kill(parent, SIGTERM);
  const bool has_ended = ends_within({parent}, limit_s);
  if (has_ended) ends_within(children, k_moment_s);
  const auto orphans = static_cast<int>(std::ranges::count_if(children, is_running_process));
  kill(m_guard, SIGCONT);
  return has_ended ? std::optional(orphans) : std::nullopt;
}

std::optional<std::string> output_of(const Invocation& invocation, double limit_s) {
  const TempFolder folder;
  const fs::path output = folder.path() / "output";
  const auto exit = Process(invocation, output, {}).wait(limit_s);
  if (!exit || exit->code != 0 || exit->signal != 0) return std::nullopt;
  return read_file(output, 1U << 20U);
}

}  // namespace bracket
