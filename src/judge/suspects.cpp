#include "judge/suspects.hpp"
#include "judge/assess.hpp"
#include "judge/cases.hpp"

#include <map>
#include <set>

namespace bracket {
namespace {

// A build that fails everything would take many budgets to try in full, and a few quick cases prove it. The
// others that have failed every retry so far wait for those.
std::set<std::size_t> spare_suspects(const std::vector<const CaseResult*>& suspects,
                                     const std::vector<RetryCounts>& counts) {
  constexpr int k_enough_cases = 3;
  constexpr double k_quick_s = 0.5;
  std::multimap<double, std::size_t> by_cost;
  for (std::size_t i = 0; i < suspects.size(); ++i) {
    const auto& [on_old, on_new, rivals] = counts[i].repeats;
    if (on_new.hits > 0 && on_new.hits == on_new.tries && on_old.hits == 0)
      by_cost.emplace(std::max(counts[i].first_cost_s, k_quick_s), i);
  }
  std::map<std::pair<std::string, std::string>, int> taken;
  std::set<std::size_t> spare;
  for (const auto& [cost_s, i] : by_cost) {
    if (++taken[{suspects[i]->side, suspects[i]->check}] > (cost_s > k_quick_s ? 1 : k_enough_cases))
      spare.insert(i);
  }
  return spare;
}

}  // namespace

std::vector<CaseResult> find_suspects(const CheckList& checks, const Run& run, const std::string& model) {
  if (!run.plan().compares()) return {};
  const RunView view{run, model};
  std::vector<CaseResult> results;
  for (const Check* check : checks.in_report_order(&view.check_plan()))
    append(results, first_results(*check, view));
  for (const auto& side : run.plan().judged_sides()) append(results, compare_health(view, side, results));
  return filtered(results, is_suspect);
}

std::vector<CaseResult> find_suspects(const CheckList& checks, const Run& run) {
  std::vector<CaseResult> suspects;
  for (const auto& model : run.plan().models) append(suspects, find_suspects(checks, run, model.label));
  return suspects;
}

Purpose purpose_for(const CheckList& checks, const Run& run, const CaseResult& suspect) {
  if (suspect.check == k_health) return Purpose::confirm;
  if (!suspect.failure)
    return checks.named(suspect.check).has_users_cases() ? Purpose::confirm : Purpose::confirm_scripted;
  const Purpose first = run.launch(suspect.failure->launch).begun_as;
  return is_scripted(first)   ? Purpose::confirm_scripted
         : is_stand_in(first) ? Purpose::confirm_stand_in
                              : Purpose::confirm;
}

DueSuspects due_suspects(const CheckList& checks, const Run& run, const std::vector<CaseResult>& all,
                         const Launch& launch, bool has_time) {
  const bool is_baseline = launch.side == run.plan().baseline().label;
  auto own = pointers_to(all, [&](const CaseResult& it) {
    return it.model == launch.model && (is_baseline || it.side == launch.side) &&
           purpose_for(checks, run, it) == launch.purpose;
  });
  const auto counts = mapped(own, [&](const CaseResult* it) { return count_retries(run, *it, all); });
  const auto spare = spare_suspects(own, counts);
  std::map<Retry, std::vector<CaseResult>> due;
  for (const bool takes_spare : {false, true}) {
    if (takes_spare && !(has_time && due.empty())) break;
    for (std::size_t i = 0; i < own.size(); ++i) {
      const Retry way = counts[i].next(is_baseline, has_time);
      if (way == Retry::none || spare.contains(i) != takes_spare) continue;
      // One try of the baseline serves every candidate.
      find_or_add(due[way], *own[i],
                  [&](const CaseResult& it) { return it.check == own[i]->check && it.name == own[i]->name; });
    }
  }
  return due.empty() ? DueSuspects() : DueSuspects{due.begin()->first, due.begin()->second};
}

}  // namespace bracket
