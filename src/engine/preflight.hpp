#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/arm.hpp"
#include "harness/inputs.hpp"

namespace bracket {

// What can be seen before any launch: each side's libraries, and who else holds the GPU.
std::vector<Finding> inspect_sides(const Plan& plan);

// Has a server that is up complete a request, and times a few more where the plan needs its pace.
// When it cannot, the arm has failed.
std::optional<Pace> try_requests(Arm& arm, const Manifest& manifest, const CheckPlan& checks,
                                 const Inputs& inputs, bool is_on_gpu);

// Adds all the settings that are in force on an arm that has served its preflight.
void describe_settings(ServerInfo& info, const Arm& arm, const Run& run, std::string_view help);

}  // namespace bracket
