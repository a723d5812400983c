#include "harness/case_patterns.hpp"

#include "base/os/file.hpp"
#include "data/health.hpp"

namespace bracket {

bool names_case(const std::string& pattern, const std::string& check, const std::string& name) {
  return pattern == name || pattern == check + ":" + name || matches_wildcards(pattern, name) ||
         matches_wildcards(pattern, check + ":" + name);
}

bool names_case(const Strings& patterns, const std::string& check, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& it) { return names_case(it, check, name); });
}

std::string pattern_for(const std::string& check, const std::string& name) {
  std::string pattern = check + ":" + name;
  // A comma would split it. Any other name is matched as it stands.
  if (contains(pattern, ","))
    std::ranges::replace_if(
        pattern,
        [](char letter) {
          return contains(",[]\\", {&letter, 1});
        },
        '?');
  return pattern;
}

bool is_chosen(const CaseChoice& choice, const std::string& check, const std::string& name) {
  return choice.patterns.empty() || names_case(choice.patterns, check, name) ||
         names_case(choice.helpers, check, name);
}

void accept_if_named(const Plan& plan, CaseResult& result) {
  result.accepted |= result.blocks && names_case(plan.accepted, result.check, result.name);
  result.blocks &= !result.accepted;
}

bool is_reported(const CaseChoice& choice, const CaseResult& result) {
  if (choice.patterns.empty() || is_one_of(result.check, {k_health, k_launch_cases})) return true;
  return names_case(choice.patterns, result.check, result.name) ||
         (!result.source.empty() && names_case(choice.patterns, result.check, result.source)) ||
         (names_case(choice.helpers, result.check, result.name) &&
          (result.change == Change::both_pass || result.change == Change::pass));
}

}  // namespace bracket
