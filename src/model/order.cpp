#include "model/order.hpp"

namespace bracket {

bool has_brackets(const Plan& plan, const Schedule& schedule) {
  return !schedule.batches.empty() || (!has_cases_bracket(plan) && plan.checks(schedule.model).needs.cases);
}

std::vector<Strings> launch_order(const Plan& plan, const Bracket& bracket) {
  const std::string& baseline = plan.baseline().label;
  const bool is_cases_bracket = bracket.number == k_cases_bracket;
  std::vector<Strings> groups;
  if (is_cases_bracket || ((bracket.number == 1 || bracket.follows_gap) && !plan.interleave))
    groups.push_back({baseline});
  for (const auto& candidate : bracket.candidates) {
    if (plan.interleave && !is_cases_bracket) {
      // Whichever loads first gets the pick of the memory, so they take turns.
      groups.push_back(bracket.number % 2 == 1 ? std::vector{baseline, candidate}
                                               : std::vector{candidate, baseline});
      continue;
    }
    groups.push_back({candidate});
    if (!is_cases_bracket) groups.push_back({baseline});
  }
  return groups;
}

std::string bracket_name(const Plan& plan, int number) {
  if (number == k_cases_bracket) return "cases";
  return fmt::format("{} {}", plan.interleave ? "round" : plan.compares() ? "bracket" : "arm", number);
}

}  // namespace bracket
