#pragma once

#include <string>
#include <vector>

#include "data/report.hpp"
#include "data/run.hpp"

// Which side is fastest. Sides that cannot be told apart are tied. docs/sweeps.md explains the rule.
namespace bracket {

// Every side of the plan, the best first and those with no rank last. `cells` are all of the model's.
std::vector<Standing> rank_sides(const Run& run, const std::string& model, const std::vector<Cell>& cells);

// The candidates that no side has clearly beaten, while there is more than one such side.
Strings contenders(const std::vector<Standing>& standings, const Plan& plan);

// Whether two such cells that look alike really do lie within the margin of each other.
bool is_fine_enough_to_rank(const Cell& cell, const Plan& plan);

// Why the side has no result for this model; empty when it has not failed.
std::string failure_reason(const Run& run, const std::string& side, const std::string& model);

}  // namespace bracket
