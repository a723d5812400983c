#pragma once

#include <functional>
#include <optional>

#include "command/pasted_command.hpp"

// Finding the command that a start-up script would give its server. Nothing of the script is run: it may stop
// the user's own server, or download a model.
namespace bracket {

struct ScriptCall {
  std::string name;  // $0, and for messages
  std::string text;
  Strings arguments;
  std::string folder;
  Environment env;
  bool is_in_sight = true;  // in a container, files are not
};

struct ScriptedStart {
  int line = 0;
  int round = 0;          // counts the rounds of `for` loops; 0 outside them
  PastedCommand command;  // with the variables that the script has set
  Strings passed_over;    // the commands before it
  std::string obstacle;   // what keeps the command from being known, with the fix
};

struct ScriptReading {
  std::vector<ScriptedStart> starts;  // each different one
  std::string early_exit;             // where the script would stop before any, with its last words
};

// Throws InputError, naming the script and the line.
ScriptReading read_script(const ScriptCall& call);

// By its first line, or its name.
bool is_shell_script(const std::string& path);
bool is_shell(const std::string& program);

// The word that a command runs: its first, or what follows a shell's own options.
struct Operand {
  std::size_t at = 0;
  bool is_text = false;  // the commands themselves, as after `bash -c`
};
std::optional<Operand> operand_of(const Strings& words);

}  // namespace bracket
