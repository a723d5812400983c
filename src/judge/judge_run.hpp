#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/check.hpp"

namespace bracket {

// The report without its sentences and tables. It works on a run that was cut short too, whose verdict is
// then never `pass`.
Report judge_run(const CheckList& checks, const Run& run);

}  // namespace bracket
