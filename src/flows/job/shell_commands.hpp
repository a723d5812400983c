#pragma once

#include <string>

#include "base/environment.hpp"
#include "base/os/shell.hpp"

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

}  // namespace bracket
