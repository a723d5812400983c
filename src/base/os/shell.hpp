#pragma once

#include <optional>
#include <string>

#include "base/os/fd.hpp"
#include "base/os/process.hpp"

// Commands for the system's shell. Unlike a Process, what they start lives on after us, and our terminal's
// Ctrl-C does not reach them. `env` is added to our own variables.
namespace bracket {

class ShellRun {
 public:
  ShellRun(const std::string& command, const Environment& env, std::string_view input);

  // Nothing while it runs.
  std::optional<Exit> exit();
  // With all that it has started.
  void kill();
  // Its stdout and stderr so far.
  std::string output(std::size_t limit) const;

 private:
  Fd m_output;
  Pid m_child = -1;
  std::optional<Exit> m_exit;
};

// Has a second process run `command` should we die first, even by SIGKILL. That one holds `lock`, if any,
// until our servers are gone.
class DeadMansSwitch {
 public:
  DeadMansSwitch(const std::string& command, const Environment& env, const Fd& lock);
  DeadMansSwitch(const DeadMansSwitch&) = delete;
  DeadMansSwitch& operator=(const DeadMansSwitch&) = delete;
  ~DeadMansSwitch();

 private:
  Fd m_pipe;
  Pid m_watcher = -1;
};

}  // namespace bracket
