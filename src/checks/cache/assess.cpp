#include <fmt/core.h>

#include <cmath>
#include "check/assessment.hpp"

namespace bracket {
namespace {

constexpr double k_all_of_it = 0.9;
constexpr double k_notable = 0.25;

struct Rereading {
  double known = 0;
  double reread = 0;
  std::string problem;

  double share() const { return reread / known; }
  bool is_whole() const { return share() >= k_all_of_it; }
};

Rereading rereading_of(const Assessment& assessment, const std::string& side, bool follows_another) {
  Rereading sum;
  for (const CacheTurn* turn :
       records_of(assessment.run, assessment.run.cache_turns, side, assessment.model)) {
    if (!turn->problem.empty()) sum.problem = turn->problem;
    if (!turn->problem.empty() || turn->follows_another != follows_another) continue;
    sum.known += turn->known_tokens;
    sum.reread += turn->reread_tokens;
  }
  return sum;
}

Change change_of(const Rereading& before, const Rereading& after) {
  const double rise = after.share() - before.share();
  if (std::abs(rise) < k_notable) return after.is_whole() ? Change::both_fail : Change::both_pass;
  return after.is_whole() ? Change::regressed : before.is_whole() ? Change::fixed : Change::changed;
}

void assess_case(const Assessment& assessment, const std::string& side, bool follows_another) {
  const bool compares = assessment.plan().compares();
  const Rereading before = rereading_of(assessment, assessment.baseline(), follows_another);
  const Rereading after = rereading_of(assessment, side, follows_another);
  CaseResult result{assessment.model, side, "cache", follows_another ? "after-another-request" : "next-turn",
                    Change::not_testable};
  if (!after.problem.empty() && before.problem.empty() && before.known > 0 && !follows_another) {
    result.change = Change::inconclusive;
    result.blocks = true;
    result.detail = "a turn failed: " + after.problem;
  } else if (before.known == 0 || after.known == 0) {
    result.detail = after.problem.empty() ? before.problem : after.problem;
    if (result.detail.empty()) return;  // a side that went down is reported as that
  } else {
    // Only some servers keep a conversation that another has displaced, so alone that is no fault.
    result.change = compares            ? change_of(before, after)
                    : !after.is_whole() ? Change::pass
                    : follows_another   ? Change::not_testable
                                        : Change::fail;
    result.detail = fmt::format("{} reads {:.0f}% of the conversation again", side, 100 * after.share());
    if (compares)
      result.detail += fmt::format(", and {} {:.0f}%", assessment.baseline(), 100 * before.share());
  }
  assessment.add(std::move(result));
}

}  // namespace

void assess_cache(const Assessment& assessment) {
  for (const auto& side : assessment.plan().sides) {
    CacheResult result{assessment.model, side.label};
    for (const CacheTurn* turn :
         records_of(assessment.run, assessment.run.cache_turns, side.label, assessment.model)) {
      if (turn->known_tokens > 0 && turn->problem.empty()) result.turns.push_back(*turn);
    }
    if (!result.turns.empty()) assessment.report.cache.push_back(std::move(result));
  }
  for (const auto& side : assessment.judged_sides()) {
    for (const bool follows_another : {false, true}) assess_case(assessment, side, follows_another);
  }
}

}  // namespace bracket
