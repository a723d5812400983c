#pragma once

#include "model/report.hpp"
#include "model/run.hpp"

namespace bracket {

// Works on a run that was cut short too, whose verdict is then never `pass`.
Report analyze(const Run& run);

}  // namespace bracket
