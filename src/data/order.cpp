#include "data/order.hpp"

namespace bracket {

// A sweep is fitted to the least context of its sides, interleaved sides must each be seen alone, and the
// scripted model needs the path of a model that the server downloads.
bool has_preflight_in_arms(const Plan& plan, const Model& model) {
  const Needs& needs = model.checks.needs;
  const bool has_arms = needs.cases || (needs.timed_arms && !has_cases_bracket(plan));
  return has_arms && plan.sides.size() <= 2 && !plan.ranks && !plan.interleave &&
         std::ranges::all_of(plan.sides_for(model), [&](const Side& it) {
           return !it.url && (!needs.scripted_model || !served_model(it, model).empty());
         });
}

bool has_brackets(const Plan& plan, const Schedule& schedule) {
  return !schedule.batches.empty() || (!has_cases_bracket(plan) && plan.checks(schedule.model).needs.cases);
}

std::vector<Strings> launch_order(const Plan& plan, const Bracket& bracket) {
  const std::string& baseline = plan.baseline().label;
  const bool is_cases_bracket = bracket.number == k_cases_bracket;
  std::vector<Strings> groups;
  const bool is_round = is_interleaved(plan, bracket);
  if (is_cases_bracket || ((bracket.number == 1 || bracket.follows_gap) && !is_round))
    groups.push_back({baseline});
  for (const auto& candidate : bracket.candidates) {
    if (is_round) {
      // Whichever loads first gets the pick of the memory, so they take turns.
      groups.push_back(bracket.number % 2 == 1 ? std::vector{baseline, candidate}
                                               : std::vector{candidate, baseline});
      continue;
    }
    groups.push_back({candidate});
    if (!is_cases_bracket && !(plan.is_quick && bracket.batches.empty())) groups.push_back({baseline});
  }
  return groups;
}

std::string bracket_name(const Plan& plan, const Bracket& bracket) {
  if (bracket.number == k_cases_bracket) return "cases";
  const char* unit = is_interleaved(plan, bracket) ? "round" : plan.compares() ? "bracket" : "arm";
  return fmt::format("{} {}", unit, bracket.number);
}

}  // namespace bracket
