#pragma once

#include "llama/command_line/pasted_command.hpp"

namespace bracket {

// How compose would be called.
struct ComposeCall {
  Strings files;    // none for those that it finds in the folder
  Strings options;  // --env-file and the like
  std::string folder;
  std::string service;
  std::string engine;  // docker or podman
};

// A file with one of the names that compose looks for is read as `docker compose up` in its folder would.
ComposeCall compose_call_for(const std::string& file, const std::string& service, const std::string& engine);

// It asks compose what the files mean. Without compose, it reads one file itself. Throws InputError.
PastedCommand read_compose_project(const ComposeCall& call, const Environment& outer);

struct ComposeService {
  std::string text;
  std::string file;          // for messages, and the folder that paths start at
  std::string name;          // empty for the only one that runs llama-server
  std::string engine;        // docker or podman
  bool is_resolved = false;  // compose has printed the text, so its lines are not the file's
};

// The `docker run` that does what the service does. Throws InputError, naming the file and the line.
PastedCommand read_compose_service(const ComposeService& service, const Environment& outer);

}  // namespace bracket
