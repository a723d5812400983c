#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace bracket {

// One side as the user typed it.
struct SideOptions {
  std::string flag;  // "--old", for messages
  std::string default_label;
  std::string text;
  std::vector<std::string> args;         // each is split like a command line
  std::vector<std::string> env;          // the same
  std::vector<std::string> shared_args;  // already split by the user's shell
  std::string model;
  std::string api_key;  // for a URL, in place of the shared one
  bool plan_has_model = false;
};

// Throws InputError, naming the flag.
Side make_side(const SideOptions& options, const Environment& outer);

// The environment that the server itself sees, with what an `env` wrapper sets.
Environment server_environment(const Command& command, const Environment& outer);

// Whether the side's flags pick a model without a path, as -hf does.
bool downloads_model(const Command& command, const Environment& outer);

}  // namespace bracket
