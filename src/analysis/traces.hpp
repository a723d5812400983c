#pragma once

#include <vector>

#include "analysis/report.hpp"
#include "record/run.hpp"

namespace bracket {

// One for each prefill and decode cell of the report but the single tasks, and one for each level of load.
std::vector<Trace> traces_of(const Run& run, const Report& report);

}  // namespace bracket
