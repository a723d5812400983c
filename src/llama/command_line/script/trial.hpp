#pragma once

#include "base/os/sandbox/sandbox.hpp"
#include "base/os/self.hpp"
#include "llama/command_line/script/script.hpp"

// One run of a script in the sandbox.
namespace bracket {

// A program that cannot do its work in there, such as curl, docker or sudo; or the keyboard.
struct Unknown {
  std::string key;  // tells it from others, and finds it again in the next trial
  std::string name;
  bool is_read = false;  // the script takes what it prints
  bool is_after_start = false;
  std::string fetched;  // a file of settings that it would download, and that the script then reads
};

// What a trial pretends. An unknown that is not answered fails.
struct Pretence {
  std::map<std::string, reaction::Answer> answers;
  bool is_server_stopped = false;  // the user's own
};

struct ScriptTrial {
  std::vector<ScriptedStart> starts;
  std::vector<Unknown> unknowns;
  SandboxOutcome outcome;
};

// `servers` are the user's running ones. Throws NoSandbox.
ScriptTrial try_script(const ScriptCall& call, const Pretence& pretence, const std::vector<Pid>& servers);

// The call under bash, such that each start knows its line.
ScriptCall with_lines(ScriptCall call);

}  // namespace bracket
