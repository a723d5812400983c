#pragma once

#include <string>
#include <vector>

#include "model/report.hpp"
#include "model/run.hpp"

namespace bracket {

enum class CellsWanted { gated, all };

// One model's cells, by side, then workload, then metric. Each is judged on the run as it stood when the
// cell was last measured, so a cell that was settled and dropped keeps its verdict.
std::vector<Cell> cells_of(const Run& run, const std::string& model, CellsWanted wanted);

// Times are turned over, so that higher is better for every metric.
std::optional<double> rate_of(const Sample& sample, Metric metric);

// Whether the side drafted tokens, which makes forced-length decode say little about real use.
bool drafts(const Run& run, const std::string& side, const std::string& model);

}  // namespace bracket
