#pragma once

#include <set>

#include "command/script/expansion.hpp"
#include "command/script/script.hpp"

namespace bracket {

// A shell at one point of a script.
struct ShellState {
  enum class Flow { on, continued, broken, returned, exited };

  ScriptVariables variables;
  std::set<std::string> exported;
  bool exports_all = false;
  std::string output;
  Flow flow = Flow::on;

  static ShellState at_start(const ScriptCall& call);

  std::string value(const std::string& name) const;
  void set(const std::string& name, Strings items);
  // NAME=x, NAME+=x, NAME[key]=x or NAME=(x y). False for any other word.
  bool assign(const std::string& typed, const WordExpander& expander);

  // Takes in the other way that the script may have gone. What differs then depends on `doubt`.
  void merge(const ShellState& other, const std::string& doubt);
};

// The name that the word assigns to; empty when it is no assignment.
std::string assigned_name(std::string_view typed);

// The command that these fields make, started from this state.
ScriptedStart start_of(const std::vector<WordExpander::Field>& fields, const ShellState& state,
                       const ScriptCall& call);

}  // namespace bracket
