#pragma once

#include "base/os/inspect.hpp"
#include "llama/command_line/pasted_command.hpp"

// A server's command as its process has it. That is the same for one that runs, and for one that a script is
// about to start.
namespace bracket {

struct ServerProcess {
  Strings words;  // the first is the program's full path
  Environment env;
  std::string folder;
  Strings placement;  // taskset, numactl and nice
};

// The command that starts the same from a shell with the variables `outer`.
PastedCommand command_of(const ServerProcess& process, const Environment& outer);

// Its words, past python or the like. Empty unless it is a llama-server.
Strings server_words_of(Pid pid);
// The llama-servers of this machine, but for those that a run of ours has launched.
std::vector<Pid> server_processes();

bool has_gpu_open(Pid pid);
// Whether this machine has any that a process could open.
bool has_gpu_device();

}  // namespace bracket
