#pragma once

#include "data/records.hpp"

// Asking a build whether it takes some flags, which needs no model: it reads them all before it prints its
// version.
namespace bracket {

// Nothing is asked of a script, which may not pass --version on, and would start a server.
bool refuses_its_flags(const Side& side);

// What would have the side start, if `complaint` is about a flag. A build refuses only the first of them, so
// it is asked again after each change.
std::optional<FlagFix> find_flag_fix(const Side& side, std::string complaint);

}  // namespace bracket
