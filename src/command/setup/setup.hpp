#pragma once

#include "command/setup/enclosure.hpp"

// From whatever starts the user's server to that server's command. These throw InputError.
namespace bracket {

// As the user gave it, after a flag or in a probe.
struct SetupSource {
  std::string text;
  std::string folder;  // the working folder
  std::string base;    // where relative paths start without one
};

// A script that passes "$@" on can be launched like the server itself, which also does what we cannot read.
enum class ScriptUse {
  launch,  // its url is given
  run,
  run_unless_it_has_a_model,  // we would not know that model
  read,                       // its command is wanted, and so is a pasted container's
};

struct ServerSetup {
  Command command;  // inside an enclosure, with no program
  std::optional<Enclosure> enclosure;
  Strings notes;
  bool is_from_file = false;  // a unit, a compose file or a script that was read
};

ServerSetup read_setup(const SetupSource& source, ScriptUse use, const Environment& outer);

// Follows `sh -c`, scripts and `docker compose up` down to the command that starts the server. One that
// starts none comes back as it is.
PastedCommand followed(PastedCommand command, const Environment& outer);

// Takes the server out of a container or a box, if it is in one.
std::optional<Enclosure> take_enclosure(PastedCommand& command, const Environment& outer);

// Whether a side that is no file and no program names a container's image.
bool looks_like_image(const SetupSource& source, const Environment& outer);

}  // namespace bracket
