#pragma once

#include <string>
#include <vector>

#include "model/order.hpp"
#include "model/run.hpp"

// How long things take: as measured once arms have run, and before that as preflight suggests.
namespace bracket {

// All of an arm but its requests: launch, warm-up, stop and cooldown.
double arm_overhead_s(const Run& run, const std::string& side, const std::string& model);
double request_cost_s(const Run& run, const std::string& side, const std::string& model,
                      const Workload& workload);
double arm_cost_s(const Run& run, const std::string& side, const Bracket& bracket);

double bracket_cost_s(const Run& run, const Bracket& bracket);

}  // namespace bracket
