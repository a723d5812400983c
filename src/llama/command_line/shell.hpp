#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/environment.hpp"
#include "base/text.hpp"

// Reading and writing words as a shell does, without one.
namespace bracket {

// Stands in a command for the port that each launch picks.
constexpr std::string_view k_port_placeholder = "${PORT}";

struct ShellToken {
  enum class Kind { word, redirect, separator, background, pipe };
  Kind kind = Kind::word;
  std::string text;
  bool starts_line = false;  // and the line before it has no continuation
};

// Gives nothing at the end of the text. It refers to the arguments of `read_tokens`.
using NextToken = std::function<std::optional<ShellToken>()>;

// Variables expand from `own`, which may grow between tokens, and then from `outer`.
NextToken read_tokens(std::string_view text, const Environment& own, const Environment& outer);

// Splits a bare list of flags or assignments.
Strings split_words(std::string_view text, const Environment& outer);

// As llama-swap and compose split a command: quotes and backslashes count, and `|`, `$` and `;` are plain
// text.
Strings split_without_shell(std::string_view text);

// Expands ${NAME} and ${NAME:-fallback} in a value that is not split. $${ is a plain ${.
std::string expand_variables(std::string_view text, const Environment& outer);

// Quotes a word, where needed, so that a shell reads it back unchanged.
std::string shell_quote(std::string_view word);
// For any sh, but it keeps a line end as it is, so it is not for printing.
std::string plain_shell_quote(std::string_view word);

// Takes an escape of C, such as \n or \x41, from the front of `text`. Of one that is unknown, it takes only
// the backslash.
std::optional<std::string> take_escape(std::string_view& text);

}  // namespace bracket
