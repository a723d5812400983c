#pragma once

#include "check/check.hpp"

namespace bracket {

// How long things take: as measured once arms have run, and before that as preflight suggests.

Pace pace_of(const Run& run, const std::string& side, const std::string& model);

// Whether it is one of the side's timed arms.
bool is_arm_of(const Launch& launch, const std::string& side, const std::string& model);

// The mean over the side's samples of a workload; nothing before it has any.
std::optional<double> sample_cost_s(const Run& run, const std::string& side, const std::string& model,
                                    const Workload& workload);

// All of an arm but its requests: launch, warm-up, stop and cooldown.
double arm_overhead_s(const Run& run, const std::string& side, const std::string& model);

double bracket_cost_s(const CheckList& checks, const Run& run, const Bracket& bracket);

}  // namespace bracket
