// Each side's verdict, from the reasons.
#include "judge/assess.hpp"

namespace bracket {

void settle(SideResult& result, const Report& report, const std::string& baseline) {
  const Reasons against = reasons_against(report.reasons, result.side, baseline);
  result.verdict = verdict_of(against);
  if (result.verdict != Verdict::pass) return;
  const auto untested = pointers_to(
      report.untested, [&](const Untested& it) { return it.side == result.side && !it.accepted; });
  result.has_caveat = !against.empty() || report.is_quick ||
                      std::ranges::any_of(untested, &Untested::is_whole) ||
                      std::ranges::any_of(untested, &Untested::lacked_time) ||
                      std::ranges::any_of(report.reasons, [&](const Reason& it) {
                        return it.side == result.side && it.effect >= Effect::warning;
                      });
  result.is_plain_pass = !result.has_caveat && untested.empty();
}

std::string accept_value(const Report& report) {
  Strings patterns;
  for (const CaseResult& it : report.cases) {
    // No --accept gets such a run to pass.
    if (it.check == k_launch_cases && !it.blocks && it.change == Change::regressed &&
        report.sides.size() == 2 && !report.is_roster())
      return "";
    if (it.blocks) add_once(patterns, pattern_for(it.check, it.name));
  }
  return join(patterns, ",");
}

}  // namespace bracket
