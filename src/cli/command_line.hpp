#pragma once

#include "cli/command_table.hpp"
#include "cli/commands.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

// The commands and their options, as the parser is told of them.
namespace bracket {

// Everything that the command line can say.
struct Typed {
  const CheckList& checks;
  Flags flags;
  bool dry_run = false;
  std::string path;
  std::string model_kind;
  std::string listen;
  TypedEnds ends;
  Strings words;
};

// Parsing then fills in `typed`.
void add_commands(CLI::App& app, Typed& typed);

// Fills it in from its `words`. Throws CLI11's errors.
void parse_words(CLI::App& app, Typed& typed);
// The same with a parser of its own. Gives the command's name.
std::string parse_words(Typed& typed);

CommandEntry entry_of(const CheckList& checks, const CLI::App& app);
CommandTable table_of(const CheckList& checks, const CLI::App& app);

}  // namespace bracket
