#pragma once

#include "base/environment.hpp"

// What a variable's name tells.
namespace bracket {

// As variables mostly are, and the likes of `exps=CPU` and `label=SIDE` are not.
bool is_in_capitals(std::string_view name);

// Whether the name says that it holds a credential. Many that hold one do not say so.
bool is_secret_name(std::string_view name);

// Those that change what a build makes. A build command is shown with them.
const Strings& build_variables();

// Whether a variable of this name is known to change what a server does, and is no secret. Only such a
// variable's value is ever stored or printed.
bool bears_on_server(const std::string& name);

}  // namespace bracket
