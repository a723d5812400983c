#pragma once

#include "command/script/expansion.hpp"

namespace bracket {

// What $((...)) makes of + - * / %, comparisons and brackets. Nothing for anything else.
std::optional<long> evaluate_arithmetic(std::string_view text, const ScriptVariables& variables);

}  // namespace bracket
