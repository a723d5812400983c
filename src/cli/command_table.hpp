#pragma once

#include "base/text.hpp"

// What the parser takes, as plain data. The help and the shells' completion are both made from it.
namespace bracket {

struct OptionEntry {
  std::string flag;        // "--model"; empty for an argument that stands by itself
  std::string short_flag;  // "-m"
  std::string value;       // "FILE"; empty for a switch
  std::string help;
  std::string check;  // whose option it is, if any
  Strings choices;

  bool is_list() const { return value == "LIST"; }

  bool takes_file() const {
    return is_one_of(value, {"FILE", "DIR", "DIR...", "PATH", "SIDE", "RUN", "RESULTS", "PROBE"});
  }
};

struct CommandEntry {
  std::string name;
  std::string summary;
  std::vector<OptionEntry> options;
};

using CommandTable = std::vector<CommandEntry>;

// Where to start, and the commands.
std::string program_help(const CommandTable& commands);
// Examples and the usual options; with `all`, every option in groups.
std::string command_help(const CommandEntry& command, bool all);

// For bash, zsh or fish. Throws InputError for another shell.
std::string completion_script(const std::string& shell, const CommandTable& commands);

}  // namespace bracket
