#pragma once

#include <map>
#include <string>
#include <string_view>

#include "llama/command_line/command.hpp"

namespace bracket {

// What the build prints for a flag that starts no server.
std::string answer_to(Command command, const char* flag, const Environment& outer);

// What the build prints for --help; empty when that is not a server's help.
std::string help_of(const Command& command, const Environment& outer);

// Whether the build logs how it loads a model only with -lv 4, and has no variable for that.
bool needs_verbosity_flag(std::string_view help);
// Whether it logs its layers only at level 4, however that is set.
bool has_quiet_log(std::string_view help);

// The defaults that bear on speed, memory or replies, by their long flags with spaces between, less those
// that `command` sets.
std::map<std::string, std::string> defaults_in(std::string_view help, const Command& command,
                                               const Environment& outer);

// For each of those defaults that differs in `old_help`, and each new feature that is on by default: the
// flag, with any value, that makes the build behave as the old one did.
std::vector<Strings> old_defaults(std::string_view old_help, std::string_view help, const Command& command,
                                  const Environment& outer);

// The variables that are set for `command`, that `old_help` lists and `help` does not, and whose flag is not
// set in some other way. Each comes with the variable, or else the flag, that the build reads in its place.
std::map<std::string, std::string> lost_variables(std::string_view old_help, std::string_view help,
                                                  const Command& command, const Environment& outer);

}  // namespace bracket
