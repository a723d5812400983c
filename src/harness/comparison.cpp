#include "harness/comparison.hpp"

#include <array>
#include <map>

#include "harness/evidence.hpp"

namespace bracket {
namespace {

std::map<std::string_view, Tries> by_name(const Tries& tries) {
  std::map<std::string_view, Tries> groups;
  for (const Try* it : tries) groups[it->name].push_back(it);
  return groups;
}

Rulings rule_case(const Comparison& comparison, const Tries& before, const Tries& after,
                  const CaseRule& rule) {
  if (!was_tested(after)) return {{.detail = after[0]->problem.received}};
  if (before.empty()) return {{.detail = "the baseline was not asked"}};
  if (!was_tested(before)) return {{.detail = before[0]->problem.received}};
  const auto is_tested = [](const Try* it) { return it->was_tested(); };
  return rule(comparison, {after[0]->name, filtered(before, is_tested), filtered(after, is_tested)});
}

}  // namespace

Change Comparison::change_of(bool old_works, bool new_works) const {
  if (!compares()) return new_works ? Change::pass : Change::fail;
  if (old_works) return new_works ? Change::both_pass : Change::regressed;
  return new_works ? Change::fixed : Change::both_fail;
}

CaseFailure Comparison::failure_in(const Try& witness, const std::string& expected,
                                   const std::string& received) const {
  return failure_of(
      run, witness,
      {Outcome::differs, fmt::format("the {} reply", name_of(witness.variant)), expected, received});
}

Comparison comparison_of(const RunView& view, std::string_view check, const std::string& side) {
  return {view, side, view.tries(view.baseline(), check), view.tries(side, check)};
}

Rulings each_case(const Comparison& comparison, const CaseRule& rule) {
  if (comparison.before.empty()) return {};  // a side that never got here is reported as that
  auto before = by_name(comparison.before);
  auto after = by_name(comparison.after);
  Rulings all;
  for (const Try* first : comparison.after) {
    const Tries& own = after[first->name];
    if (own[0] != first) continue;
    for (Ruling& it : rule_case(comparison, before[first->name], own, rule)) {
      it.is_optional |= it.name.empty() && first->is_optional;
      if (it.name.empty()) it.name = first->name;
      if (it.name != first->name) it.source = first->name;
      all.push_back(std::move(it));
    }
  }
  return all;
}

Rulings works_or_fails(const Comparison& comparison, const CasePair& pair) {
  const Try& before = *pair.before[0];
  const Try& after = *pair.after[0];
  Ruling ruling{comparison.change_of(!before.has_failed(), !after.has_failed()), after.problem.received};
  if (ruling.change == Change::fixed) ruling.detail = "before, " + before.problem.received;
  if (after.has_failed() && after.evidence)
    ruling.failure = comparison.failure_in(after, "a reply that works", ruling.detail);
  return {ruling};
}

bool is_graver(Change one, Change other) {
  constexpr std::array k_rising = {Change::not_testable, Change::both_pass, Change::pass,
                                   Change::both_fail,    Change::changed,   Change::fixed,
                                   Change::inconclusive, Change::fail,      Change::regressed};
  return std::ranges::find(k_rising, one) > std::ranges::find(k_rising, other);
}

Tries tries_named(const Tries& tries, std::string_view name) {
  return filtered(tries, [&](const Try* it) { return it->name == name; });
}

const Try* first_failed(const Tries& tries) {
  const Try* found = nullptr;
  for (const Try* it : tries) {
    if (it->problem.outcome == Outcome::crashed) return it;
    if (found == nullptr && it->has_failed()) found = it;
  }
  return found;
}

bool was_tested(const Tries& tries) {
  return std::ranges::any_of(tries, &Try::was_tested);
}

Tally tally_of(const Tries& tries, bool (*counts)(Outcome)) {
  const auto hits = std::ranges::count_if(tries, [&](const Try* it) { return counts(it->problem.outcome); });
  return {static_cast<int>(hits), static_cast<int>(tries.size())};
}

}  // namespace bracket
