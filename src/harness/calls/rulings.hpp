#pragma once

#include "harness/comparison.hpp"

namespace bracket {

constexpr const char* k_parser = "parser";

// What the checks of tool calls share in ruling on a case.

// "retyped (streamed)".
std::string failure_kind(const Try& failed);

// Adds to the ruling what failed, and how to repeat it.
Ruling with_failure(const Comparison& comparison, const CasePair& pair, Ruling ruling);

// For the report's count of tool calls.
Rulings as_tool_calls(Rulings rulings);

}  // namespace bracket
