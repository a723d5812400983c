#pragma once

#include <string>
#include <vector>

#include "llama/command_line/command.hpp"
#include "llama/command_line/pasted_command.hpp"

// From a binary, a build folder or a pasted line to a Command. These throw InputError.
namespace bracket {

// Relative paths start at `folder`, the working folder, or without one at `base`. Either may be empty.
Command read_command(std::string_view text, const std::string& folder, const std::string& base,
                     const Environment& outer, Strings& notes);

// The same for one that is split already.
Command command_from(const PastedCommand& pasted, const std::string& folder, const std::string& base,
                     const Environment& outer, Strings& notes);

// The variables of a plain `env` join the command's own.
PastedCommand without_env(PastedCommand pasted);
// Looks through `sh -c '...'` too.
PastedCommand unwrapped(PastedCommand pasted, const Environment& outer);

// Where the server's own words begin, behind numactl and the like.
std::size_t program_index(const Strings& words);

// The full path of a program, found as a shell in `folder` would.
std::string resolve_program(const std::string& word, const std::string& folder, const Environment& env);

// The same command line on another build, given as a binary or a folder.
Command on_build(Command command, const std::string& build);

}  // namespace bracket
