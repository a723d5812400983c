#include "report/sentences.hpp"

#include <cmath>

namespace bracket {
namespace {

// The most harmful first.
Reasons with_effect(const Report& report, Effect effect, const std::string& side) {
  Reasons own =
      filtered(report.reasons, [&](const Reason& it) { return it.effect == effect && it.side == side; });
  std::ranges::stable_sort(own, std::greater(), &Reason::harm);
  return own;
}

std::string why_it_passes(const Report& report, const std::string& side) {
  if (const Reasons own = with_effect(report, Effect::summary, side); !own.empty()) return own.back().text;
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
    return fmt::format("nothing is newly broken, and speed is not shown to differ by more than {:g}%",
                       report.margin_pct);
  return fmt::format("{}, nothing is newly broken, and nothing is more than {:g}% slower", gain,
                     report.margin_pct);
}

Strings limits_of(const Report& report, const std::string& side) {
  constexpr std::size_t k_most_named = 3;
  const Reasons own = with_effect(report, Effect::limit, side);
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

// Those of the worst effect.
Strings worst_texts(const Report& report, const std::string& side) {
  const Reasons against = reasons_against(report.reasons, side, report.sides[0].side);
  Strings worst;
  for (const Reason& it : against) {
    if (it.effect == against.front().effect)
      add_once(worst, (it.model.empty() ? "" : report.about(it.model)) + it.text);
  }
  return worst;
}

std::string pass_text(const Report& report, const std::string& side, const Strings& worst) {
  std::string text = why_it_passes(report, side);
  for (const Reason& it : with_effect(report, Effect::remark, side)) {
    if (!report.is_roster()) text += "; " + it.text;
  }
  Strings caveats = limits_of(report, side);
  if (!worst.empty()) caveats.push_back(worst[0]);
  return caveats.empty() ? text : text + "; but " + join(caveats, "; and ");
}

// "Nothing is newly broken" says nothing of what was broken already.
std::string known_failures_text(const Report& report, const std::string& side) {
  const auto own = pointers_to(report.cases, [&](const CaseResult& it) { return it.side == side; });
  const auto accepted = std::ranges::count_if(own, &CaseResult::accepted);
  const auto failing = std::ranges::count_if(own, [](const CaseResult* it) {
    return it->change == Change::both_fail && !it->is_unconfirmed && !it->is_counted;
  });
  return (accepted > 0 ? fmt::format("; {} fails {}", side, counted(accepted, "accepted case")) : "") +
         (failing > 0 ? fmt::format("; {} failed before the change too", counted(failing, "case")) : "");
}

std::string side_sentence(const Report& report, const std::string& side, Verdict verdict) {
  const Strings worst = worst_texts(report, side);
  if (verdict == Verdict::error) return worst[0];
  std::string text = verdict == Verdict::pass ? pass_text(report, side, worst) : worst[0];
  if (worst.size() > 1) text += fmt::format(" (and {} more)", worst.size() - 1);
  // Someone who is choosing between two forks needs the other half of the story.
  if (const std::string gain = best_gain(report, side); verdict == Verdict::regression && !gain.empty())
    text += ", though " + gain;
  Strings warnings;
  for (const Reason& it : with_effect(report, Effect::warning, side)) {
    if (warnings.size() < 2) add_once(warnings, it.text);
  }
  if (!warnings.empty()) text += "; note that " + join(warnings, ", and that ");
  if (verdict == Verdict::pass) text += known_failures_text(report, side);
  const std::string untested = join(untested_parts(report, side), "; ");
  return untested.empty() ? text : text + "; not tested: " + untested;
}

// The finding has the cause, which a sweep leaves out of each side's reason.
std::string why_none_ran(const Report& report, const std::string& worst_side) {
  const Finding* failed =
      find_or_null(report.findings, [](const Finding& it) { return it.code == FindingCode::launch_failed; });
  return failed == nullptr ? worst_side : shorten(split(failed->message, '\n')[0], 400);
}

// What is wrong with the whole run goes before any side's verdict.
std::string run_sentence(const Plan& plan, const Report& report) {
  const auto about_run = [&](Ground ground) {
    return find_or_null(report.reasons,
                        [&](const Reason& it) { return it.side.empty() && it.ground == ground; });
  };
  const SideResult& worst = report.worst_side();
  const std::string of_side = report.sides.size() > 2 ? worst.side + ": " + worst.reason : worst.reason;
  const Verdict found =
      verdict_of(filtered(report.reasons, [](const Reason& it) { return it.ground != Ground::after_failed; }),
                 report.policy());
  std::string text = report.ranks && found == Verdict::pass ? winners_text(plan, report) : of_side;
  if (const Reason* it = about_run(Ground::not_ranked))
    text = it->text + ". " + why_none_ran(report, of_side);
  for (const Ground ground : {Ground::unfinished, Ground::model_changed}) {
    if (const Reason* it = about_run(ground)) text = it->text;
  }
  // It cannot change what was found, so both are told.
  const Reason* after = about_run(Ground::after_failed);
  return after == nullptr ? text
                          : fmt::format("{}. Apart from that, {}: {}", after->text, name_of(found), text);
}

}  // namespace

std::string best_gain(const Report& report, const std::string& side) {
  const auto faster = pointers_to(report.cells, [&](const Cell& it) {
    return it.side == side && it.gated && it.verdict == CellVerdict::faster;
  });
  if (faster.empty()) return "";
  const Cell& best = *std::ranges::max(faster, {}, [](const Cell* it) { return it->gain->estimate; });
  return fmt::format("{}{} is {:.1f}% {}", report.is_roster() ? "with " + best.model + ", " : "", best.name(),
                     std::abs(*best.delta_pct), best.higher_is_better ? "faster" : "shorter");
}

Strings untested_parts(const Report& report, const std::string& side) {
  constexpr std::size_t k_longest_reason = 90;
  constexpr std::ptrdiff_t k_most_named = 3;
  Strings parts;
  Strings late;  // they share one reason
  std::string why_late;
  const auto own =
      pointers_to(report.untested, [&](const Untested& it) { return it.side == side && !it.accepted; });
  auto groups = grouped(own, &Untested::check);
  put_first(groups, [](const auto& group) { return std::ranges::any_of(group, &Untested::is_whole); });
  for (const auto& group : groups) {
    const auto* lacking = find_or_null(group, [](const Untested* it) { return it->lacked_time; });
    if (lacking != nullptr) why_late = (*lacking)->reason;
    if (const auto whole = filtered(group, [](const Untested* it) { return it->is_whole; }); !whole.empty()) {
      const std::string what =
          whole[0]->check +
          (!report.is_roster()
               ? ""
               : " with " + (whole.size() == 1 ? whole[0]->model : counted(std::ssize(whole), "model")));
      whole[0]->lacked_time
          ? late.push_back(what)
          : parts.push_back(fmt::format("{} ({})", what, first_words(whole[0]->reason, k_longest_reason)));
      continue;
    }
    std::ptrdiff_t untested = 0;
    std::ptrdiff_t late_cases = 0;
    std::ptrdiff_t all = 0;
    for (const Untested* it : group) {
      untested += std::ssize(it->cases) - it->late_cases;
      late_cases += it->late_cases;
      all += std::ssize(it->cases) + it->tested_cases;
    }
    const Untested& first = *group[0];
    if (untested > 0 && untested <= k_most_named && late_cases == 0 && group.size() == 1)
      parts.push_back(fmt::format("{} {} ({})", first.check, join(first.cases, ", "),
                                  first_words(first.reason, k_longest_reason)));
    else if (untested > 0)
      parts.push_back(fmt::format("{} of {} {} cases", untested, all, first.check));
    if (late_cases > 0) late.push_back(counted(late_cases, group[0]->check + " case"));
  }
  if (!late.empty()) parts.push_back(fmt::format("{}: {}", why_late, join(late, ", ")));
  return parts;
}

std::string first_words(const std::string& text, std::size_t most_bytes) {
  const std::size_t end = text.rfind(' ', most_bytes);
  return text.size() <= most_bytes  ? text
         : end == std::string::npos ? shorten(text, most_bytes)
                                    : text.substr(0, end) + " ...";
}

void add_sentences(const Plan& plan, Report& report) {
  for (SideResult& it : report.sides) {
    if (it.verdict) it.reason = side_sentence(report, it.side, *it.verdict);
  }
  report.reason = run_sentence(plan, report);
}

}  // namespace bracket
