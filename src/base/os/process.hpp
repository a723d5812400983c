#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/os/fd.hpp"
#include "base/os/inspect.hpp"

namespace bracket {

struct Invocation {
  Strings argv;     // argv[0] is a full path
  Environment env;  // the whole of it
  std::string folder;
  Strings stop;  // a command that ends it, tried ahead of any signal
};

struct Exit {
  int code = 0;
  int signal = 0;
  int start_error = 0;  // errno, when the program never ran

  bool succeeded() const { return code == 0 && signal == 0 && start_error == 0; }
};

// "exited with code 1", "was killed by SIGSEGV".
std::string describe(const Exit& exit);
// "SIGSEGV", or empty when it exited.
std::string signal_name(const Exit& exit);
// With no chance to clean up, as when the kernel runs out of memory.
bool was_killed(const Exit& exit);
// As a shutdown, a Ctrl-C or a closed terminal ends a program, or the shell, ssh or container around it.
bool was_ended_from_outside(const Exit& exit);

// A program in a process group of its own. Neither it nor anything that it starts outlives this object or
// this process.
class Process {
 public:
  // Its stdout and stderr go to `log`, less the secrets. Throws RunError.
  Process(const Invocation& invocation, const fs::path& log, const Strings& secrets);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // How it ended, waiting up to `limit_s` for that. Once it has, the log is complete.
  std::optional<Exit> wait(double limit_s);
  // The stop command, SIGTERM, SIGKILL, each with a bounded wait.
  void stop();
  // For one that would only use up those waits. `stop` must still follow.
  void kill_family() const;
  // From now on the stop command is also run when it ends by itself, as when ssh loses its connection. Any
  // sooner, that could stop a server of the same name that kept ours from starting.
  void note_serving();
  // Whether it outlived its stop command.
  bool ignored_stop() const { return m_ignored_stop; }
  // It and its descendants.
  std::vector<Pid> family() const;
  // Ends only the parent of these descendants, as a plain `kill` would, and gives how many outlive it by a
  // moment. Nothing when it does not end within `limit_s`.
  std::optional<int> orphans_after_stop(const std::vector<Pid>& children, double limit_s) const;

 private:
  Fd m_control;
  Pid m_guard = -1;
  int m_start_error = 0;
  bool m_ignored_stop = false;
  std::optional<Exit> m_exit;
};

// What a short-lived program prints, or nothing when it fails or takes longer than `limit_s`.
std::optional<std::string> output_of(const Invocation& invocation, double limit_s);

}  // namespace bracket
