#pragma once

#include "base/masking.hpp"
#include "llama/command_line/command.hpp"

// What may be stored or printed of a command. All else stands as ***.
namespace bracket {

bool is_shown(const std::string& name, std::string_view value);

// The variables that a command sets, also among its words: `env A=1`, `docker run -e A=1`.
Environment variables_of(const Command& command);

// Without keys, and without the value of a variable that does not bear on the server. It goes by position, so
// it covers short ones too.
Command masked(Command command);
Strings masked(Strings words);

// For a command that a shell runs, such as --after. It keeps plain words, existing paths and a URL's host.
std::string masked_shell(std::string_view text);

// The names of the variables in `env` whose values are not shown, when they are too many to list in a
// command.
Strings unlisted_variables(const Environment& env);

}  // namespace bracket
