#pragma once

#include <functional>
#include <map>
#include <set>
#include <variant>

#include "base/error.hpp"
#include "base/os/self.hpp"
#include "base/text.hpp"

// Runs a program so that it sees this machine as it is, and changes nothing: it writes only to copies that
// are thrown away, signals only its own children, and reaches no network and no service's socket. It needs
// ptrace and seccomp, and neither root nor user namespaces, which Ubuntu 24.04 and most containers deny.
namespace bracket {

// A program that the sandbox has started, or is about to.
struct SandboxedProgram {
  int parent = -1;  // the program that started it, by its place in the list
  Pid pid = 0;
  std::string file;  // absolute
  bool exists = true;
  Strings words;
  Strings variables;  // NAME=value
  std::string folder;
  Strings placement;  // taskset and the like, as it has inherited them
  std::string input;  // a file, or "pipe:[123]"
  std::string output;
  bool is_output_used = false;  // it goes to a pipe or a file, and not to the screen
  bool prints_to_file = false;  // its output or its errors go there
  // What became of it:
  bool is_held = false;
  bool was_refused = false;  // something that would have worked outside
  bool wanted_network = false;
  bool may_connect = false;
  int exit_code = 0;
  std::set<std::string> looked_at;  // files that it has read or looked for
  std::vector<int> ports;           // that it would have listened on
};

// What is done in place of starting a program.
namespace reaction {
struct Run {
  bool may_connect = false;  // its connections seem to succeed
};
struct RunOther {
  Strings words;  // the first is a full path
  Strings variables;
};
// It seems to run for ever.
struct Hold {};
// It ends as soon as all else is waiting, the shortest first.
struct Sleep {
  double seconds = 0;
};
struct Answer {
  int exit_code = 0;
  std::string output;

  bool operator==(const Answer&) const = default;
};
}  // namespace reaction
using Reaction =
    std::variant<reaction::Run, reaction::RunOther, reaction::Hold, reaction::Sleep, reaction::Answer>;

// Something that would have reached outside.
struct SandboxedChange {
  enum class Kind { file, signal, connection };
  Kind kind = Kind::file;
  int program = 0;
};

struct SandboxOutcome {
  enum class Ending {
    ended,
    waits,  // for a program that is held
    loops,  // it starts programs or sleeps, over and over
    hangs,  // it only computes, or does nothing at all
    floods
  };
  Ending ending = Ending::ended;
  std::vector<SandboxedProgram> programs;
  std::vector<SandboxedChange> changes;
  Strings made_files;  // named in a held program's words, and not the same outside
  std::string output;
  bool has_read_input = false;
};

struct SandboxJob {
  Strings words;  // the first is a full path
  Strings variables;
  std::string folder;
  std::string input;
  std::map<std::string, std::string> files;  // that only the sandbox has, by path
  std::vector<Pid> hidden;                   // processes that seem not to run
  // It is asked about the last of the programs, also when its file does not exist.
  std::function<Reaction(const std::vector<SandboxedProgram>&)> on_start;
  // Whether the program is to be held where it takes a port.
  std::function<bool(const SandboxedProgram&)> on_listen;
};

// This system does not allow one.
struct NoSandbox : InputError {
  using InputError::InputError;
};

// Nothing of it is left running. Throws NoSandbox.
SandboxOutcome run_in_sandbox(const SandboxJob& job);

}  // namespace bracket
