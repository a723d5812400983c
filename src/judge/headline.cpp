#include <cmath>

#include "judge/assess.hpp"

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

// The most harmful first.
Reasons with_effect(const Reasons& reasons, Effect effect, const std::string& side) {
  Reasons own = filtered(reasons, [&](const Reason& it) { return it.effect == effect && it.side == side; });
  std::ranges::stable_sort(own, std::greater(), &Reason::harm);
  return own;
}

std::string why_it_passes(const Report& report, const Reasons& reasons, const std::string& side) {
  if (const Reasons own = with_effect(reasons, Effect::summary, side); !own.empty()) return own.back().text;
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

Strings limits_of(const Report& report, const Reasons& reasons, const std::string& side) {
  constexpr std::size_t k_most_named = 3;
  const Reasons own = with_effect(reasons, Effect::limit, side);
  Strings limits;
  for (const auto& group : grouped(own, &Reason::text)) {
    const std::string models = group.size() == 1 ? group[0]->model : counted(std::ssize(group), "model");
    limits.push_back((report.is_roster() && !models.empty() ? "with " + models + ", " : "") + group[0]->text);
  }
  if (limits.size() > k_most_named) {
    const std::string more = fmt::format(" (and {} more)", limits.size() - k_most_named);
    limits.resize(k_most_named);
    limits.back() += more;
  }
  return limits;
}

}  // namespace

void settle(SideResult& result, const Report& report, const Reasons& reasons, const Plan& plan) {
  const Reasons against = reasons_against(reasons, result.side, plan.baseline().label);
  result.verdict = verdict_of(against);
  Strings worst;
  for (const Reason& it : against) {
    if (it.effect == against.front().effect)
      add_once(worst, (it.model.empty() ? "" : report.about(it.model)) + it.text);
  }
  const bool passes = result.verdict == Verdict::pass;
  result.reason = passes ? why_it_passes(report, reasons, result.side) : worst[0];
  for (const Reason& it : with_effect(reasons, Effect::remark, result.side)) {
    if (passes && !report.is_roster()) result.reason += "; " + it.text;
  }
  Strings caveats = passes ? limits_of(report, reasons, result.side) : Strings();
  if (passes && !worst.empty()) caveats.push_back(worst[0]);
  if (!caveats.empty()) result.reason += "; but " + join(caveats, "; and ");
  if (result.verdict == Verdict::error) return;
  if (worst.size() > 1) result.reason += fmt::format(" (and {} more)", worst.size() - 1);
  // Someone who is choosing between two forks needs the other half of the story.
  if (const std::string gain = best_gain(report, result.side);
      result.verdict == Verdict::regression && !gain.empty())
    result.reason += ", though " + gain;

  Strings warnings;
  for (const Reason& it : with_effect(reasons, Effect::warning, result.side)) {
    if (warnings.size() < 2) add_once(warnings, it.text);
  }
  if (!warnings.empty()) result.reason += "; note that " + join(warnings, ", and that ");
  const auto accepted = std::ranges::count_if(
      report.cases, [&](const CaseResult& it) { return it.accepted && it.side == result.side; });
  if (passes && accepted > 0)
    result.reason += fmt::format("; {} fails {}", result.side, counted(accepted, "accepted case"));
  // "Nothing is newly broken" says nothing of what was broken already.
  const auto failing = std::ranges::count_if(report.cases, [&](const CaseResult& it) {
    return it.side == result.side && it.change == Change::both_fail && !it.is_unconfirmed && !it.is_counted;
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
