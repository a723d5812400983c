#include <cmath>

#include "verdict/assess.hpp"

namespace bracket {
namespace {

// Empty when nothing is faster.
std::string best_gain(const Report& report, const std::string& side) {
  const auto faster = pointers_to(report.cells, [&](const Cell& it) {
    return it.side == side && it.gated && it.verdict == CellVerdict::faster;
  });
  if (faster.empty()) return "";
  const Cell& best = *std::ranges::max(faster, {}, [](const Cell* it) { return it->gain->estimate; });
  return fmt::format("{}{} is {:.1f}% {}", report.is_roster() ? "with " + best.model + ", " : "", best.name(),
                     std::abs(*best.delta_pct), best.higher_is_better ? "faster" : "shorter");
}

std::string why_it_passes(const Report& report, const VerdictNotes& notes, const std::string& side) {
  if (!notes.why_it_passes.empty()) return notes.why_it_passes;
  if (report.is_quick)
    return report.compares ? "a quick look finds nothing newly broken or far slower"
                           : "a quick look finds nothing broken";
  if (!report.compares)
    return report.cells.empty() && report.cases.empty() ? "it starts and completes a request"
                                                        : "nothing failed";
  if (std::ranges::none_of(report.cells, [&](const Cell& it) { return it.side == side && it.gated; }))
    return "nothing that was tested is newly broken; speed was not measured";
  const std::string gain = best_gain(report, side);
  if (gain.empty())
    return fmt::format("nothing is newly broken, and no gated rate is shown to differ by more than {:g}%",
                       report.margin_pct);
  return fmt::format("{}, nothing is newly broken, and no gated rate lost more than {:g}%", gain,
                     report.margin_pct);
}

Strings limits_of(const Report& report, const VerdictNotes& notes, const std::string& side) {
  constexpr std::size_t k_most_named = 3;
  const auto own = pointers_to(notes.limits, [&](const Objection& it) { return it.side == side; });
  Strings limits;
  for (const auto& group : grouped(own, &Objection::reason)) {
    const std::string models = group.size() == 1 ? group[0]->model : counted(std::ssize(group), "model");
    limits.push_back((report.is_roster() && !models.empty() ? "with " + models + ", " : "") +
                     group[0]->reason);
  }
  if (limits.size() > k_most_named) {
    const std::string more = fmt::format(" (and {} more)", limits.size() - k_most_named);
    limits.resize(k_most_named);
    limits.back() += more;
  }
  return limits;
}

}  // namespace

void settle(SideResult& result, const Report& report, const VerdictNotes& notes, const Plan& plan) {
  const std::string& baseline = plan.baseline().label;
  result.verdict = Verdict::pass;
  Strings reasons;
  for (const auto& objection : notes.objections) {
    if ((objection.side != result.side && objection.side != baseline) || objection.verdict < *result.verdict)
      continue;
    if (objection.verdict > *result.verdict) reasons.clear();
    result.verdict = objection.verdict;
    add_once(reasons, (objection.model.empty() ? "" : report.about(objection.model)) + objection.reason);
  }
  const bool passes = result.verdict == Verdict::pass;
  result.reason = passes ? why_it_passes(report, notes, result.side) : reasons[0];
  for (const Objection& it : notes.remarks) {
    if (passes && it.side == result.side && !report.is_roster()) result.reason += "; " + it.reason;
  }
  Strings caveats = passes ? limits_of(report, notes, result.side) : Strings();
  if (passes && !reasons.empty()) caveats.push_back(reasons[0]);
  if (!caveats.empty()) result.reason += "; but " + join(caveats, "; and ");
  if (result.verdict == Verdict::error) return;
  if (reasons.size() > 1) result.reason += fmt::format(" (and {} more)", reasons.size() - 1);
  // Someone who is choosing between two forks needs the other half of the story.
  if (const std::string gain = best_gain(report, result.side);
      result.verdict == Verdict::regression && !gain.empty())
    result.reason += ", though " + gain;

  Strings warnings;
  for (const Objection& it : notes.warnings) {
    if (it.side == result.side && warnings.size() < 2) add_once(warnings, it.reason);
  }
  if (!warnings.empty()) result.reason += "; note that " + join(warnings, ", and that ");
  const auto accepted = std::ranges::count_if(
      report.cases, [&](const CaseResult& it) { return it.accepted && it.side == result.side; });
  if (passes && accepted > 0)
    result.reason += fmt::format("; {} fails {}", result.side, counted(accepted, "accepted case"));
  // "Nothing is newly broken" says nothing of what was broken already.
  const auto failing = std::ranges::count_if(report.cases, [&](const CaseResult& it) {
    return it.side == result.side && it.change == Change::both_fail && !it.is_stray && !it.is_counted;
  });
  if (passes && failing > 0) result.reason += fmt::format("; both sides fail {}", counted(failing, "case"));
  const std::string untested = untested_text(report, result.side, plan.baseline().label);
  if (!untested.empty()) result.reason += "; not tested: " + untested;
  const bool lacks_check = std::ranges::any_of(report.untested, [&](const Untested& it) {
    return it.side == result.side && it.is_whole && !it.accepted;
  });
  result.has_caveat = passes && (!caveats.empty() || !warnings.empty() || lacks_check || report.is_quick);
  result.is_plain_pass = passes && !result.has_caveat && untested.empty();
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
