#pragma once

#include <optional>
#include <variant>

#include "harness/check.hpp"

namespace bracket {

// What follows a bracket that is complete: another, of what is still undecided; a schedule that interleaves;
// or nothing, when all is decided or the time is up.
std::optional<std::variant<Bracket, Schedule>> after_bracket(const CheckList& checks, const Run& run,
                                                             const Bracket& last);

}  // namespace bracket
