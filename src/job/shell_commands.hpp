#pragma once

#include <sys/types.h>

#include <string>

#include "util/environment.hpp"
#include "util/fd.hpp"

// The user's own commands. Unlike a server of ours, what they start lives on after us.

namespace bracket {

struct ShellCommand {
  std::string text;
  double limit_s = 0;
  bool is_left_running = false;  // at the limit, or at an interrupt; otherwise it is killed
  Environment env;               // on top of ours
  std::string input;
};

struct ShellResult {
  std::string problem;  // "exited with code 1: its last line"; empty when it succeeded
  std::string output;
};

ShellResult run_shell(const ShellCommand& command);

// The `before` or the `after` command, as `name` says. Its problem names it.
ShellResult run_around(const std::string& name, const std::string& text, const Environment& env);

// Has a second process run `command` should we die first, even by SIGKILL. That one holds `lock`, if any,
// until our servers are gone.
class DeadMansSwitch {
 public:
  DeadMansSwitch(const std::string& command, const Environment& env, int lock);
  DeadMansSwitch(const DeadMansSwitch&) = delete;
  DeadMansSwitch& operator=(const DeadMansSwitch&) = delete;
  ~DeadMansSwitch();

 private:
  Fd m_pipe;
  pid_t m_watcher = -1;
};

}  // namespace bracket
