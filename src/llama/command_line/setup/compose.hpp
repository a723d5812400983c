#pragma once

#include "llama/command_line/pasted_command.hpp"

namespace bracket {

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
