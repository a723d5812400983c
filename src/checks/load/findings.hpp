#pragma once

#include <vector>

#include "check/assessment.hpp"

namespace bracket {

// What a reader must know of one side's levels: what failed, what the server does not tell, and where the
// generator or a short level bent a figure. Neither list is empty.
void add_load_findings(const Assessment& assessment, const std::vector<const LoadPass*>& passes,
                       const std::vector<LoadResult>& results);

}  // namespace bracket
