#include <fmt/core.h>

#include <set>

#include "analysis/case_results.hpp"
#include "analysis/shapes.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

using Seen = std::vector<const Observation*>;

Seen seen_on(const Assessment& assessment, const std::string& side) {
  Seen seen = records_of(assessment.run, assessment.run.observations, side, assessment.model);
  std::erase_if(seen, [](const Observation* it) { return it->check != Check::api; });
  return seen;
}

const Observation* find(const Seen& seen, const std::string& name, Variant variant) {
  const auto found = std::find_if(seen.begin(), seen.end(), [&](const Observation* it) {
    return it->name == name && it->variant == variant;
  });
  return found == seen.end() ? nullptr : *found;
}

struct Ruling {
  Change change = Change::not_testable;
  std::string detail;
  const Observation* witness = nullptr;

  int gravity() const {
    constexpr std::array k_rising = {Change::not_testable, Change::both_pass, Change::pass,
                                     Change::both_fail,    Change::changed,   Change::fixed,
                                     Change::fail,         Change::regressed};
    return static_cast<int>(std::find(k_rising.begin(), k_rising.end(), change) - k_rising.begin());
  }
};

// With nothing to compare with, a clear refusal may be the server's good right.
Ruling rule_alone(const Observation& seen) {
  const int status = seen.shape ? seen.shape->status : 0;
  if (seen.showing == Showing::works) return {Change::pass};
  const bool is_refused = status >= 400 && status < 500;
  return {seen.showing == Showing::not_testable || is_refused ? Change::not_testable : Change::fail,
          seen.problem, &seen};
}

// Most changes of shape show in every reply of an endpoint. `told` keeps each to the first case that shows
// it.
Ruling rule(const Observation& before, const Observation& after, std::set<std::string>& told) {
  if (!before.shape || !after.shape)
    return {Change::not_testable, after.shape ? before.problem : after.problem};
  if (before.showing != after.showing)
    return after.showing == Showing::fails ? Ruling{Change::regressed, after.problem, &after}
                                           : Ruling{Change::fixed, "before, " + before.problem};
  const bool works = after.showing == Showing::works;
  // How two servers quote a model's nonsense back at us is no news.
  if (!works && before.shape->status == after.shape->status && after.shape->status != 400)
    return {Change::both_fail, after.problem, &after};
  std::array<std::vector<std::string>, 2> news;  // other changes, and losses
  for (const auto& change : compare_shapes(*before.shape, *after.shape)) {
    if (told.insert(after.name.substr(0, after.name.find('-')) + change.what).second)
      news.at(change.is_loss && works ? 1 : 0).push_back(change.what);
  }
  const bool has_loss = !news[1].empty();
  news[1].insert(news[1].end(), news[0].begin(), news[0].end());
  if (news[1].empty())
    return works ? Ruling{Change::both_pass} : Ruling{Change::both_fail, after.problem, &after};
  return {has_loss ? Change::regressed : Change::changed, join(news[1], "; "), has_loss ? &after : nullptr};
}

void assess_side(const Assessment& assessment, const std::string& side) {
  const bool compares = assessment.plan().compares();
  const Seen old_seen = seen_on(assessment, assessment.baseline());
  const Seen new_seen = seen_on(assessment, side);
  if (old_seen.empty() || new_seen.empty()) return;
  std::set<std::string> told;
  for (const Observation* first : new_seen) {
    if (first->variant != Variant::unstreamed) continue;
    Ruling worst{Change::not_testable, "the baseline was not asked"};
    for (const Variant variant : {Variant::unstreamed, Variant::streamed}) {
      const Observation* before = find(old_seen, first->name, variant);
      const Observation* after = find(new_seen, first->name, variant);
      if (before == nullptr || after == nullptr) continue;
      Ruling ruling = compares ? rule(*before, *after, told) : rule_alone(*after);
      if (variant == Variant::streamed && !ruling.detail.empty())
        ruling.detail = "streamed: " + ruling.detail;
      const bool is_graver = variant == Variant::unstreamed || ruling.gravity() > worst.gravity();
      if (is_graver) std::swap(worst, ruling);
      // A change of shape is told only once, so it must not be dropped.
      if (has(std::array{Change::changed, Change::regressed}, ruling.change) &&
          !ruling.detail.ends_with(worst.detail) && !worst.detail.ends_with(ruling.detail))
        worst.detail += "; " + ruling.detail;
    }
    CaseResult result{assessment.model, side, "api", first->name, worst.change, worst.detail};
    if (worst.witness != nullptr && worst.change != Change::not_testable)
      result.failure =
          failure_of(assessment.run, *worst.witness,
                     worst.change == Change::regressed ? "what " + assessment.baseline() + " sends"
                                                       : "a reply that works",
                     worst.detail);
    assessment.add(std::move(result));
  }
}

}  // namespace

void assess_api(const Assessment& assessment) {
  for (const auto& side : assessment.judged_sides()) assess_side(assessment, side);
}

}  // namespace bracket
