#pragma once

#include <string>
#include <vector>

#include "check/check.hpp"

namespace bracket {

// A probe that ranks just these sides of the plan, the first as its baseline. It works from any folder.
std::string probe_text(const CheckList& checks, const Plan& plan, const std::vector<std::string>& sides);

}  // namespace bracket
