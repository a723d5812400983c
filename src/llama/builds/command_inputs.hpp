#pragma once

#include "base/text.hpp"

namespace bracket {

// What a build command depends on outside the checkout, and may change between two runs: the values of the
// variables that it names, the content of the text files that it names, and the same for those files in turn.
Strings inputs_of_command(const std::string& command);

}  // namespace bracket
