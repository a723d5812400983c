#include "judge/suspects.hpp"
#include "judge/assess.hpp"
#include "judge/cases.hpp"

#include <map>

namespace bracket {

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
  // A build that fails everything would take many budgets to try in full, and a few cases prove it.
  constexpr int k_enough_cases = 3;
  std::map<std::pair<std::string, std::string>, int> always_failing;
  std::map<Retry, std::vector<CaseResult>> due;
  for (const CaseResult& it : all) {
    if (it.model != launch.model || (!is_baseline && it.side != launch.side) ||
        purpose_for(checks, run, it) != launch.purpose)
      continue;
    const RetryCounts counts = count_retries(run, it, all);
    const Tally on_new = counts.repeats.on_new;
    const bool always_fails =
        on_new.hits > 0 && on_new.hits == on_new.tries && counts.repeats.on_old.hits == 0;
    const bool is_spare = always_fails && ++always_failing[{it.side, it.check}] > k_enough_cases;
    const Retry way = counts.next(is_baseline, has_time);
    if ((is_spare && !has_time) || way == Retry::none) continue;
    // One try of the baseline serves every candidate.
    find_or_add(due[way], it,
                [&](const CaseResult& other) { return other.check == it.check && other.name == it.name; });
  }
  return due.empty() ? DueSuspects() : DueSuspects{due.begin()->first, due.begin()->second};
}

}  // namespace bracket
