#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "util/text.hpp"

namespace bracket {

using Environment = std::map<std::string, std::string>;

// Stands in a command for the port that each launch picks.
constexpr std::string_view k_port_placeholder = "${PORT}";

struct PastedCommand {
  Environment env;     // assignments and exports ahead of the program
  std::string folder;  // from a leading `cd`
  Strings words;       // the program and its arguments
  Strings dropped;     // redirects, `&` and the like, which only a shell could honour
};

// Splits a command as people paste it, without a shell. Variables expand from its own assignments, then
// from `outer`. Throws InputError for what would need a shell, such as a pipe or `$(...)`.
PastedCommand parse_command(std::string_view text, const Environment& outer);

// Whether it runs the program that follows it, on this machine: numactl, env and the like.
bool is_prefix_program(const std::string& program);

// The same splitting for a bare list of flags or assignments.
Strings split_words(std::string_view text, const Environment& outer);

// Expands ${NAME} and ${NAME:-fallback} in a value that is not split. $${ is a plain ${.
std::string expand_variables(std::string_view text, const Environment& outer);

// NAME=value
bool is_assignment(std::string_view word);
void assign(Environment& env, std::string_view assignment);

// Quotes a word, where needed, so that a shell reads it back unchanged.
std::string shell_quote(std::string_view word);

// NAME=value for each.
Strings assignments(const Environment& env);

Environment current_environment();
// Empty when it is not set.
std::string variable(const Environment& env, const std::string& name);

}  // namespace bracket
