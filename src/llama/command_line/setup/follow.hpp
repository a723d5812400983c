#pragma once

#include "llama/command_line/script/script.hpp"
#include "llama/command_line/setup/container.hpp"

// From a command that starts something else to the one that starts the server. These throw InputError.
namespace bracket {

// A plain wrapper, which changes nothing and passes "$@" on, can be launched like the server itself.
enum class ScriptUse {
  wrapped,  // its url is given, so it may start the server anywhere
  launch,
  read,  // its command is wanted, and so is a pasted container's
};

// One step of `followed`. Nothing when the command is to be launched as it stands.
std::optional<PastedCommand> start_behind(const PastedCommand& command, ScriptUse use,
                                          const Environment& outer);

// Follows `sh -c`, scripts and `docker compose up` down to the command that starts the server. One that
// starts none comes back as it is.
PastedCommand followed(PastedCommand command, const Environment& outer);

// Takes the server out of a container or a box, if it is in one.
std::optional<Container> take_container(PastedCommand& command, const Environment& outer);

// The folder and the variables in which the command would run a script.
ScriptCall call_from(const PastedCommand& command, const Environment& outer);

}  // namespace bracket
