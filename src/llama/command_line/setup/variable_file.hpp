#pragma once

#include "base/environment.hpp"
#include "base/files.hpp"

namespace bracket {

// systemd has comments only on lines of their own, and compose also expands variables. docker takes each line
// as it stands.
enum class VariableSyntax { systemd, compose, docker };

// Lines of NAME=value. Throws InputError when the file cannot be read.
Environment read_variable_file(const fs::path& path, VariableSyntax syntax, const Environment& outer = {});

// $NAME, ${NAME:-fallback} and $$ as compose has them. An unset variable is empty, and its name is added to
// `unset`. Throws InputError.
std::string interpolate(std::string_view text, const Environment& env, Strings& unset);

}  // namespace bracket
