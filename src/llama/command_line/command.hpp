#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/names.hpp"
#include "llama/client/url.hpp"
#include "llama/command_line/shell.hpp"

namespace bracket {

// A wrapped server runs out of our sight: in a container, on another machine or under a job scheduler.
BRACKET_NAMED_ENUM(Wrapping, none, ssh, other);

// How to start a server. Host, port and model are left out, because each launch adds its own. A wrapped
// command keeps its host and port, and its `program` is docker, ssh or the like.
struct Command {
  Environment env;     // on top of the inherited environment
  Strings unset;       // inherited variables to take away
  std::string folder;  // empty for the present one
  Strings wrapper;     // numactl and the like
  std::string program;
  Strings args;
  bool prefers_own_libraries = false;  // it was given as a binary or a folder
  Wrapping wrapping = Wrapping::none;
  std::string address;  // where a wrapped server answers; may hold k_port_placeholder
  Strings stop;         // run ahead of any signal; may hold k_port_placeholder

  std::optional<int> mtp_depth;  // 0 for off; it becomes flags once the build's spelling is known
  bool tries_drafters = false;   // it becomes a side for each, once the build and the model are known
  bool calls_ssh_host = false;   // `address` holds what may be an alias, until ssh has been asked

  bool operator==(const Command&) const = default;
};

// These begin the `program` of a side that we are to build or download, until we have.
constexpr std::string_view k_git_prefix = "git:";
constexpr std::string_view k_release_prefix = "release:";

inline bool is_unbuilt(std::string_view program) {
  return program.starts_with(k_git_prefix) || program.starts_with(k_release_prefix);
}

// A build of upstream's that we have downloaded.
struct SideRelease {
  int number = 0;
  std::string backend;  // as it was asked for
  std::string asset;

  bool operator==(const SideRelease&) const = default;
};

// The user's own server, from which a side was copied.
struct LiveServer {
  int pid = 0;
  std::string started;  // tells it from a later process of the same id
  int port = 0;
  bool is_its_build = true;  // otherwise the side has only its command line
  std::string build_id;      // of its code, where we have had to copy that

  bool operator==(const LiveServer&) const = default;
};

// One of the builds or servers that a run compares.
struct Side {
  std::string label;
  std::optional<Url> url;  // a server that is already running; otherwise `command` starts one
  Command command;
  std::string own_model;  // served in place of the plan's model
  std::string api_key;    // never stored
  Strings notes;          // what was changed in the user's command, or reaches it unseen
  std::string repo;       // the clone that it was built from, where that is known
  std::string commit;     // these three only where we built it
  Strings cmake_args;
  std::string build_command;
  std::optional<LiveServer> live;
  std::optional<SideRelease> release;

  bool operator==(const Side&) const = default;
  // Whether its process, its libraries and its model file are on this machine for us to read.
  bool is_local() const { return !url && command.wrapping == Wrapping::none; }
};

}  // namespace bracket
