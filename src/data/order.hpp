#pragma once

#include <string>
#include <vector>

#include "data/records.hpp"

// In which order arms run and cells are shown.
namespace bracket {

// Whether the checks that run once a side have arms of their own, ahead of all that is timed.
inline bool has_cases_bracket(const Plan& plan) {
  return plan.models.size() > 1;
}

inline bool is_interleaved(const Plan& plan, const Bracket& bracket) {
  return (plan.interleave || bracket.interleaves) && bracket.number != k_cases_bracket;
}

// Whether each side's preflight waits for its first arm, which then goes on with the same server. Otherwise
// every side is tried before any is measured.
bool has_preflight_in_arms(const Plan& plan, const Model& model);

// Whether the model has any work left for brackets, that of the cases aside.
bool has_brackets(const Plan& plan, const Schedule& schedule);

// The sides to launch, in groups that are up together. The baseline follows every candidate, and opens the
// first bracket, and the first after a gap. The cases' bracket has each side once.
std::vector<Strings> launch_order(const Plan& plan, const Bracket& bracket);

// "bracket 2", "round 2" or "cases".
std::string bracket_name(const Plan& plan, const Bracket& bracket);

}  // namespace bracket
