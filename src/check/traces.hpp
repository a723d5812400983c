#pragma once

#include <vector>

#include "model/report.hpp"
#include "model/run.hpp"

namespace bracket {

// One for each prefill and decode cell of the report but the single tasks, and one for each level of load.
std::vector<Trace> traces_of(const Run& run, const Report& report);

}  // namespace bracket
