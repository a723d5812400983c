#pragma once

#include <string>
#include <vector>

#include "model/records.hpp"

// In which order arms run and cells are shown.
namespace bracket {

// Whether the checks that run once a side have arms of their own, ahead of all that is timed.
inline bool has_cases_bracket(const Plan& plan) {
  return plan.models.size() > 1;
}

// Whether the model has any work left for brackets, that of the cases aside.
bool has_brackets(const Plan& plan, const Schedule& schedule);

// The sides to launch, in groups that are up together. The baseline follows every candidate, and opens the
// first bracket, and the first after a gap. The cases' bracket has each side once.
std::vector<Strings> launch_order(const Plan& plan, const Bracket& bracket);

// "bracket 2", "round 2" or "cases".
std::string bracket_name(const Plan& plan, int number);

}  // namespace bracket
