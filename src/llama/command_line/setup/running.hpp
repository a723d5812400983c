#pragma once

#include "llama/command_line/command.hpp"
#include "llama/command_line/pasted_command.hpp"

// The side `running`: the llama-server that runs on this machine now, however it was started.
namespace bracket {

constexpr std::string_view k_running = "running";

// `running`, or `running:PORT`.
bool names_running_server(std::string_view side);

struct RunningServer {
  PastedCommand command;
  LiveServer live;
};

// Nothing is sent to it. Throws InputError when there is none, or several, or its command cannot be seen.
RunningServer read_running_server(const std::string& side, const Environment& outer);

}  // namespace bracket
