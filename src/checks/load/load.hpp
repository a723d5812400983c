#pragma once

#include "checks/load/results.hpp"
#include "harness/assessment.hpp"
#include "harness/context.hpp"

namespace bracket {

// Only a default prompt shrinks, to fit `context`.
void add_load_levels(Schedule& schedule, const Plan& plan, const CheckPlan& checks, int context);

// A guess until a pass has run, since how well the server batches is what the level will show.
double level_cost_s(const Run& run, const std::string& side, const std::string& model,
                    const Workload& workload);

// Reads any replay. Throws InputError when a level needs more sockets than this process may open, or more
// requests than the replay has.
void prepare_load(CheckPlan& plan, Inputs& inputs);

// A warm-up, then the bracket's levels from the lowest up.
void run_load(CheckContext& context);

// Each level's figures and failures.
void assess_load(const Assessment& assessment);

// What a reader must know of one side's levels: what failed, what the server does not tell, and where the
// generator or a short level bent a figure. Neither list is empty.
void add_load_findings(const Assessment& assessment, const std::vector<const LoadPass*>& passes,
                       const std::vector<LoadResult>& results);

Section present_load(const Report& report);

}  // namespace bracket
