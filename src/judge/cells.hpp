#pragma once

#include <string>
#include <vector>

#include "harness/check.hpp"

namespace bracket {

enum class CellsWanted { gated, all };

// One model's cells, by side, then workload, then metric. Each is judged on the run as it stood when the
// cell was last measured, so a cell that was settled and dropped keeps its verdict.
std::vector<Cell> cells_of(const CheckList& checks, const Run& run, const std::string& model,
                           CellsWanted wanted);

}  // namespace bracket
