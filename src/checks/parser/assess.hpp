#pragma once

#include "harness/assessment.hpp"

namespace bracket {

void assess_parser(const Assessment& assessment);

}  // namespace bracket
