#pragma once

#include <optional>

#include "llama/command_line/command.hpp"
#include "llama/command_line/pasted_command.hpp"

// A container that we launch under a name and a port of our own, or a toolbox. The server's command is taken
// out, is dealt with like one on this machine, and is put back in.
namespace bracket {

struct ContainerRun {
  Strings engine;                // up to and with `run`
  std::vector<Strings> options;  // each with its value, under its long name
  std::string image;
  Strings command;  // with the entry point, if that is given
  bool sets_entry_point = false;
};

// Nothing for any command but `docker run` and its like.
std::optional<ContainerRun> read_container_run(const Strings& words);
bool runs_compose(const Strings& words);

// toolbox, distrobox and flatpak-spawn, which share this machine's files and ports, but pass no signal on.
bool is_box_program(const std::string& program);

struct Mount {
  std::string host;
  std::string inside;
};

struct Container {
  Strings launcher;  // `docker run` with its options, or `toolbox run`
  Strings stop;
  std::string image;  // empty for a box
  Strings program;    // ahead of the server's flags; empty when the image's entry point is the server
  std::vector<Mount> mounts;
  std::string folder = "/app";  // in the official images
  std::string port;             // inside; empty on the host's network
  bool takes_flags = true;      // otherwise any flag would replace the image's own command

  // The same file on the other side of a mount; a path that is under none stays.
  std::string on_host(const std::string& path) const;
  std::string inside(const std::string& path) const;
  // The same for every path among a server's flags and variables.
  void move_to_host(Strings& args, Environment& env) const;
};

// Leaves in `server` only its flags and variables, with the host's paths. Throws InputError.
Container take_container(ContainerRun run, PastedCommand& server, const Environment& outer);
Container take_box(PastedCommand& server);

// The reverse, for a server that has no address and no model. Throws InputError.
Command in_container(const Container& container, const Command& server, const std::string& model,
                     const Environment& outer);

}  // namespace bracket
