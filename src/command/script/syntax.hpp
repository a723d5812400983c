#pragma once

#include <string_view>
#include <vector>

#include "util/text.hpp"

// A shell script as a tree. Words stay as they were typed, and redirects are left out.
namespace bracket {

struct Statement {
  enum class Kind {
    simple,    // `words`
    sequence,  // `parts`; as a branch of `case`, with its patterns in `words`
    both,      // a && b
    either,    // a || b
    negation,
    pipeline,
    subshell,
    branch,    // if: the test, then, else
    loop,      // while: the test, the body
    each,      // for: the variable and the items in `words`, and the body
    choice,    // case: the subject in `words`, and the branches
    function,  // its name in `words`, and the body
  };

  Kind kind = Kind::sequence;
  int line = 0;
  Strings words;
  std::vector<Statement> parts;
};

// Throws InputError, which begins with the number of the line.
Statement parse_script(std::string_view text);

// The length of the quoted text, `...`, $(...), ${...} or (...) that `text` begins with; 0 when it begins
// with none of them, and npos when that is never closed.
std::size_t enclosed_length(std::string_view text);

// The words between the brackets of an array.
Strings array_items(std::string_view inside);

}  // namespace bracket
