#pragma once

#include <string>
#include <vector>

#include "llama/command_line/command.hpp"
#include "llama/command_line/layer.hpp"
#include "llama/command_line/setup/setup.hpp"

namespace bracket {

// One side as the user typed it. Flags reach the server in the order of the fields.
struct SideOptions {
  std::string flag;  // for messages: "--old", or "sweep.yaml:3: side old"
  std::string default_label;
  std::string text;
  Layer below;          // the probe's and the model's; it goes ahead of the flags in `text`
  Layer above;          // the side's, from a probe
  Strings shared_args;  // after --, already split by the user's shell
  Strings args;         // each is split like a command line
  Strings env;          // the same
  std::string model;
  std::string api_key;  // for a URL, in place of the shared one
  std::string url;      // where a wrapped server answers
  std::string stop;
  std::string folder;
  std::string base;        // where relative paths start: the folder of the probe, if any
  Strings parts;           // of a matrix: the build and the variants that it combines
  Layer varied;            // what those add, until it joins `above`
  Strings swept;           // the flags that those variants set
  std::string plan_model;  // the path of the model that it will serve, if the plan has one
  bool has_roster = false;
  bool is_from_flag = false;        // so no file may replace `text`
  Strings remove;                   // flags to take out of all but `args`; each is split like a command line
  std::optional<SetupSource> like;  // whose command line it runs, with its own binary
  std::optional<Container> container;  // that a roster serves the model in
  bool is_candidate = false;           // its build is not the baseline's
  bool is_from_roster = false;         // each model has the server that the roster names
  bool leaves_router = false;          // its command may be a router's, whose models are served one by one
};

// "old", "new", "new2" and so on.
std::string default_label(std::size_t index);

// Removes a leading "label=" from a side as typed after a flag, and gives the label. Throws InputError.
std::string take_label(std::string& text);

// Throws InputError, naming the flag.
Side make_side(const SideOptions& options, const Environment& outer);

// The environment that the server itself sees, with what an `env` wrapper sets.
Environment server_environment(const Command& command, const Environment& outer);

// Whether its flags or variables name a model in any way.
bool chooses_model(const Command& command, const Environment& outer);
// Whether the side's flags pick a model without a path, as -hf does.
bool downloads_model(const Command& command, const Environment& outer);

}  // namespace bracket
