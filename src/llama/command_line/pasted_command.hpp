#pragma once

#include <string>
#include <string_view>

#include "base/environment.hpp"
#include "base/text.hpp"

namespace bracket {

struct PastedCommand {
  Environment env;     // assignments and exports ahead of the program
  std::string folder;  // from a leading `cd`
  Strings words;       // the program and its arguments
  Strings dropped;     // redirects, `&` and the like, which only a shell could honour
  // Of one that was read from a file:
  Strings unset;
  Strings notes;
  std::string source;  // "llama.service:6"
};

// Splits a command as people paste it, without a shell. Variables expand from its own assignments, then
// from `outer`. Throws InputError for what would need a shell, such as a pipe or `$(...)`.
PastedCommand parse_command(std::string_view text, Environment outer);

// Whether it runs the program that follows it, on this machine: numactl, env and the like.
bool is_prefix_program(const std::string& program);
// The same, but out of our reach: sudo, screen and the like.
bool is_detaching_program(const std::string& program);
// Either of those, or one that runs it elsewhere: docker, ssh and the like.
bool runs_another_program(const std::string& program);

}  // namespace bracket
