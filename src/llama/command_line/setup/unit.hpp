#pragma once

#include "llama/command_line/pasted_command.hpp"

namespace bracket {

// What a systemd unit starts. `file` is for its drop-ins and specifiers, and is empty for pasted text. These
// throw InputError, naming the file and the line.
PastedCommand read_unit(const std::string& text, const std::string& file, const Environment& outer);

}  // namespace bracket
