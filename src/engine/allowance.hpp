#pragma once

#include "engine/scheduler.hpp"

// How much time a launch gets. `now_s` and the times that are returned are by the run's clock.
namespace bracket {

// When whatever the step is doing must be broken off, so that the run keeps to its limit and the other sides
// get their turn. It is asked once the step's servers are up.
double cutoff_s(const Run& run, const LaunchStep& step, double now_s);

// How long the baseline may go on with cases beyond the core in this step. The candidates then need as long.
double case_allowance_s(const CheckList& checks, const Run& run, const LaunchStep& step, double now_s);

// It takes two to see the luck of a launch, and so to pass.
int fewest_brackets(const Plan& plan, const std::vector<Batch>& batches);

}  // namespace bracket
