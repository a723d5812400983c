#pragma once

#include <optional>
#include <string>
#include <vector>

#include "check/check.hpp"
#include "model/run_summary.hpp"

namespace bracket {

RunSummary summarize_run(const CheckList& checks, const Run& run, const Report& report);

}  // namespace bracket
