#pragma once

#include "model/report.hpp"

namespace bracket {

// Every request over time, and then the charts of the checks in the order that they ran.
std::string render_run_charts(const Report& report);

}  // namespace bracket
