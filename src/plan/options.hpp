#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/plan.hpp"
#include "plan/side.hpp"

namespace bracket {

// The flags of a run, as typed.
struct Options {
  using Text = std::optional<std::string>;

  std::vector<SideOptions> sides;  // the baseline first
  std::vector<std::string> models;
  std::vector<std::string> checks;
  std::vector<std::string> prompt_tokens;
  std::vector<std::string> depths;
  Text generated_tokens;
  Text repetitions;
  Text corpus;
  std::vector<std::string> scenarios;
  Text tool_tries;
  Text chat_template_file;
  Text extra_body;
  bool no_think = false;
  Text brackets;
  Text budget;
  Text margin;
  Text cooldown;
  Text timeout;
  Text load_timeout;
  Text prefill_timeout;
  Text seed;
  Text api_key;
  Text api_key_file;
  Text ca_file;
  bool insecure = false;
  std::optional<bool> interleave;
  bool needs_model = true;
};

// Throws InputError, naming the value and the mend.
Plan make_plan(const Options& options, const Environment& outer);

}  // namespace bracket
