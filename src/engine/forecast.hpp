#pragma once

#include "harness/check.hpp"

// What the user is told of the time to come.
namespace bracket {

// "plan: tools 80 s, speed 3 min 29 s, loading 40 s", and what that comes to. Empty with no brackets.
Strings describe_schedule(const CheckList& checks, const Run& run, const Schedule& schedule);

// The same for a roster's bracket of cases.
std::string describe_cases(const CheckList& checks, const Run& run, const Bracket& bracket);

// From the start of this bracket until the run could end at the soonest.
double time_to_first_decision_s(const CheckList& checks, const Run& run, const Bracket& bracket);

}  // namespace bracket
