#pragma once

#include <string_view>

namespace bracket {

enum class Standard { input, output, error };

// False, with last_error() set, when not all could be written. A reader that has seen enough, such as `head`,
// is no failure.
bool write_to(Standard stream, std::string_view text);

bool is_terminal(Standard stream);
// Whether it can redraw a line and show colour.
bool is_capable_terminal(Standard stream);
// 0 when that is not known.
int terminal_columns(Standard stream);

}  // namespace bracket
