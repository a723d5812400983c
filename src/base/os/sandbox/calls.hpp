#pragma once

#include "base/os/sandbox/file_view.hpp"
#include "base/os/sandbox/sandbox.hpp"
#include "base/os/sandbox/stopped_call.hpp"

// What becomes of a system call that the walls do not let through by themselves.
namespace bracket {

struct CallScene {
  StoppedCall& call;
  FileView& files;
  SandboxOutcome& outcome;
  int program = 0;
  const std::function<bool(pid_t)>& is_inside;
  const std::string& scratch;

  SandboxedProgram& caller() const { return outcome.programs[static_cast<std::size_t>(program)]; }
  void note(SandboxedChange::Kind kind) const { outcome.changes.push_back({kind, program}); }
  // What a file descriptor of the caller's stands for.
  std::string open_file(int fd) const;
};

// False for a call that names no file.
bool settle_file_call(const CallScene& scene);
// Every call but those and execve. One that is not known here fails.
void settle_other_call(const CallScene& scene);

}  // namespace bracket
