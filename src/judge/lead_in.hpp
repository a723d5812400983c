#pragma once

#include "data/report.hpp"
#include "data/run.hpp"

namespace bracket {

// The few cases that its server had run just before the suspect, in their order. A fault may need what one of
// them left behind in a slot or in the cache.
std::vector<CaseId> lead_in_of(const Run& run, const CaseResult& suspect);

}  // namespace bracket
