#pragma once

#include <string>

#include "base/os/process.hpp"
#include "llama/command_line/command.hpp"

// From a side's command to the exact process of one launch.
namespace bracket {

// Puts the build's own library folders first, for a side that was given as a binary or a folder.
Command with_own_libraries(Command command, const Environment& outer);

// Adds the libraries, the model, the host and the port. A wrapped command gets only a model that it lacks.
Command launch_command(const Command& command, const std::string& model, std::string_view port,
                       const Environment& outer);

Invocation invocation_of(const Command& command, const Environment& outer);

// A line to paste into a shell, with secrets masked.
std::string command_line(const Command& command);
std::string stop_line(const Command& command);

void add_last_flags(Command& command, const Strings& flags);

}  // namespace bracket
