#pragma once

#include "base/files.hpp"
#include "llama/command_line/command.hpp"

// A copy of the user's server must not write to the files that their own server writes.
namespace bracket {

// Whether a server with these flags and variables saves slots or a lookup cache; and that, or a log.
bool names_state_files(const Strings& words);
bool names_output_files(const Strings& words, const Environment& env);

// Takes out the flags and variables that name a log. Throws InputError for a log that a config.ini names.
void drop_log_files(Side& side, const Environment& outer);

// Saved slots and the lookup cache go to `scratch`, since a server that lacked them would act differently.
void move_state_files(Command& command, const fs::path& scratch);

}  // namespace bracket
