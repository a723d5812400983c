#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/names.hpp"

namespace bracket {

// A model does not always write a turn as its template writes that turn into the history. These are the ways
// to get from one to the other, the most faithful first; docs/tool-calls.md describes them.
BRACKET_NAMED_ENUM(ScriptStyle, as_in_history, as_last_turn, ended_by_eos, as_steered, past_the_grammar,
                   marked_python, python, tagged_json, marked_json_list);

// What a model would write for one case, as one side's template has it.
struct Script {
  std::string name;
  std::optional<bool> thinking;  // the switch that the request needs, if any
  std::string reasoning;         // what the text holds of it, which may be more than the case does
  std::string opening;           // the end of the prompt, which the text continues
  std::string text;
  std::string problem;  // why there is no text
  ScriptStyle style = ScriptStyle::as_in_history;
  std::string misspelt;  // the text as the template has it, where its arguments had to be made JSON

  const std::string& as_rendered() const { return misspelt.empty() ? text : misspelt; }
};

struct Derivation {
  int launch = 0;
  std::string dialect;   // equal for sides with the same template and markers
  std::string settings;  // the side's own flags and variables that bear on reasoning
  bool reads_own_control = false;
  std::vector<Script> scripts;
  ScriptStyle style = ScriptStyle::as_in_history;  // the first in which the side reads the control call
  std::string answer_opening;  // what the template writes ahead of an answer, as gpt-oss's does
};

}  // namespace bracket
