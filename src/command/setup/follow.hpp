#pragma once

#include "command/script/script.hpp"
#include "command/setup/enclosure.hpp"

// From a command that starts something else to the one that starts the server. These throw InputError.
namespace bracket {

// A script that passes "$@" on can be launched like the server itself, which also does what we cannot read.
enum class ScriptUse {
  launch,  // its url is given
  run,
  run_unless_it_has_a_model,  // we would not know that model
  read,                       // its command is wanted, and so is a pasted container's
};

// One step of `followed`. Nothing when the command is to be launched as it stands.
std::optional<PastedCommand> start_behind(const PastedCommand& command, ScriptUse use,
                                          const Environment& outer);

// Follows `sh -c`, scripts and `docker compose up` down to the command that starts the server. One that
// starts none comes back as it is.
PastedCommand followed(PastedCommand command, const Environment& outer);

// Takes the server out of a container or a box, if it is in one.
std::optional<Enclosure> take_enclosure(PastedCommand& command, const Environment& outer);

// The folder and the variables in which the command would run a script.
ScriptCall call_from(const PastedCommand& command, const Environment& outer);
// Nothing when the script starts no server, and does not stop early either. `line` picks among several.
std::optional<PastedCommand> start_in(const ScriptCall& call, const std::string& line = "");

// Of a user's file, whose keys are masked from then on.
std::string setup_text(const std::string& path);

}  // namespace bracket
