#pragma once

#include <optional>

#include "llama/command_line/pasted_command.hpp"

// Finding the command that a start-up script gives its server. The real shell runs the script, in a sandbox,
// since it may stop the user's own server or overwrite its log.
namespace bracket {

struct ScriptCall {
  std::string name;  // for messages
  std::string text;
  Strings words;  // that run it; the first is a full path
  std::string folder;
  Environment env;
  std::string file;  // empty for text that was pasted, or that follows `sh -c`
  int line = 0;      // if given, only a server that is started there counts
};

// The shell for text that names none.
std::string bash_for(const Environment& env);

// A command that runs a script's file, with the shell that its first line names.
ScriptCall call_of_file(const std::string& file, const Strings& arguments, ScriptCall surroundings);

// What is added to a script's arguments, to see whether it passes them on.
const Strings& probe_flags();

struct ScriptedStart {
  PastedCommand command;      // with the variables that the script has set
  int line = 0;               // 0 unless it was asked for
  bool writes_files = false;  // the server does: a log, or saved slots
  bool is_plain = false;      // the script changed nothing, and then became the server, as with `exec`
};

struct ScriptReading {
  std::vector<ScriptedStart> starts;
  std::string obstacle;  // why there is none, or why they cannot be trusted; with the fix
  bool has_changed = false;
  bool has_signalled = false;
  bool has_run_away = false;     // so another trial would only take as long again
  bool has_done_nothing = true;  // it ended well, ran no program and changed nothing
};

// Throws InputError where there is no sandbox.
const ScriptReading& read_script(const ScriptCall& call);

// The one server that it starts. Throws InputError, naming the script, the cause and the fix.
PastedCommand start_in(const ScriptCall& call);

// By its first line, or its name.
bool is_shell_script(const std::string& path);
// Of any language.
bool is_script(const std::string& path);
bool is_shell(const std::string& program);

}  // namespace bracket
