#pragma once

#include "llama/command_line/setup/follow.hpp"

// From whatever starts the user's server to that server's command. These throw InputError.
namespace bracket {

// As the user gave it, after a flag or in a probe.
struct SetupSource {
  std::string text;
  std::string folder;  // the working folder
  std::string base;    // where relative paths start without one
};

struct ServerSetup {
  Command command;  // inside an container, with no program
  std::optional<Container> container;
  Strings notes;
  bool is_from_file = false;  // a unit, a compose file, a script or a running server that was read
  std::optional<LiveServer> live;
};

ServerSetup read_setup(const SetupSource& source, ScriptUse use, const Environment& outer);

// Whether a side that is no file and no program names a container's image.
bool looks_like_image(const SetupSource& source, const Environment& outer);

// "release:b9222", also for "release:9222". Throws InputError for what cannot be a release.
std::string checked_release(const std::string& word);

}  // namespace bracket
