#pragma once

#include <map>

#include "base/os/self.hpp"
#include "llama/command_line/server_process.hpp"

namespace bracket {

// A container as its engine describes it.
struct RunningContainer {
  Strings launcher;   // `docker run` with its options, or `toolbox run -c NAME`
  std::string image;  // empty for a toolbox or a distrobox
  Environment env;
  Environment of_image;  // another image brings its own
  std::string folder;
  std::map<int, int> ports;  // from the inside to the outside

  int published_port(int inside) const { return ports.contains(inside) ? ports.at(inside) : inside; }
  // The command that starts this process in a container like this one.
  PastedCommand command_for(const ServerProcess& process) const;
};

// Of docker's or podman's, and not the one that we are in.
bool is_in_container(Pid pid);
// Nothing for a process that is in none, or whose engine does not answer us.
std::optional<RunningContainer> container_of(Pid pid, const Environment& outer);

}  // namespace bracket
