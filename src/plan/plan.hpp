#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/shell.hpp"
#include "plan/url.hpp"
#include "util/names.hpp"

namespace bracket {

// In the order that they run.
enum class Check { parser, tools, speed };
constexpr auto names(Check /*tag*/) {
  return name_list("parser", "tools", "speed");
}

// The case that the parser check adds to any scenario.
constexpr const char* k_control_case = "control";

// How to start a server. Host, port and model are left out, because each launch adds its own.
struct Command {
  Environment env;                   // on top of the inherited environment
  std::vector<std::string> unset;    // inherited variables to take away
  std::string folder;                // empty for the present one
  std::vector<std::string> wrapper;  // numactl and the like
  std::string program;
  std::vector<std::string> args;
  bool prefers_own_libraries = false;  // it was given as a binary or a folder
};

struct Side {
  std::string label;
  std::optional<Url> url;  // a server that is already running; otherwise `command` starts one
  Command command;
  std::string own_model;           // served in place of the plan's model
  std::string api_key;             // never stored
  std::vector<std::string> notes;  // what was changed in the user's command, or reaches it unseen
};

struct Model {
  std::string label;
  std::string path;  // for a URL side, the name to ask for; empty when every side brings its own
};

struct SpeedSettings {
  std::vector<int> prompt_tokens;
  std::vector<int> depths = {0};
  int generated_tokens = 256;
  int repetitions = 3;
  bool sizes_given = false;  // what the user did not give may be fitted to the context and the budget
  bool repetitions_given = false;
  std::string corpus;
};

struct Limits {
  double silence_s = 60;
  double load_s = 600;
  std::optional<double> prefill_s;  // by default it follows from the measured rate
};

// Everything that a run will do, validated.
struct Plan {
  std::vector<Side> sides;  // the first is the baseline
  std::vector<Model> models;
  std::vector<Check> checks;
  bool checks_given = false;
  SpeedSettings speed;
  std::vector<std::string> scenarios;  // none means those that are shipped
  int tool_tries = 1;                  // of each case, before any repeats
  std::optional<int> tool_max_tokens;
  std::string chat_template_file;
  std::string extra_body;  // a JSON object whose fields go into every request
  std::optional<int> brackets;
  double budget_s = 1200;
  double margin_pct = 2;
  bool interleave = false;
  double cooldown_s = 0;
  Limits limits;
  std::uint64_t seed = 0;
  std::string ca_file;
  bool insecure = false;
  std::vector<std::string> secrets;  // never stored, and masked in all that is

  bool compares() const { return sides.size() > 1; }
  // The parser check alone never loads the user's model.
  bool loads_models() const { return checks != std::vector{Check::parser}; }
  const Side& baseline() const { return sides.front(); }
};

// The file, or for a URL the name, that `side` serves for `model`. Empty when its flags choose it.
inline const std::string& served_model(const Side& side, const Model& model) {
  return side.own_model.empty() ? model.path : side.own_model;
}

}  // namespace bracket
