#include "harness/confirm/suspects.hpp"

#include <map>

#include "harness/health/assess.hpp"

namespace bracket {

std::vector<CaseResult> find_suspects(const CheckList& checks, const Run& run, const std::string& model) {
  if (!run.plan().compares()) return {};
  Report report;
  VerdictNotes notes;
  Assessment assessment{"", checks, run, model, report, notes, Stage::first_tries};
  for (const Check* check : checks.in_report_order(&run.plan().checks(model))) {
    assessment.check = check->name;
    if (check->assess != nullptr && check->has_cases()) check->assess(assessment);
  }
  assessment.check = k_health;
  assess_health(assessment);
  return filtered(report.cases, is_suspect);
}

std::vector<CaseResult> find_suspects(const CheckList& checks, const Run& run) {
  std::vector<CaseResult> suspects;
  for (const auto& model : run.plan().models) append(suspects, find_suspects(checks, run, model.label));
  return suspects;
}

Purpose purpose_for(const CheckList& checks, const Run& run, const CaseResult& suspect) {
  if (suspect.check == k_health) return Purpose::confirm;
  const bool was_scripted = suspect.failure ? is_scripted(run.launch(suspect.failure->launch).purpose)
                                            : checks.named(suspect.check).run == nullptr;
  return was_scripted ? Purpose::confirm_scripted : Purpose::confirm;
}

DueSuspects due_suspects(const CheckList& checks, const Run& run, const std::vector<CaseResult>& all,
                         const Launch& launch, bool has_time) {
  const bool is_baseline = launch.side == run.plan().baseline().label;
  // A build that fails everything would take many budgets to try in full, and a few cases prove it.
  constexpr int k_enough_cases = 3;
  std::map<std::pair<std::string, std::string>, int> always_failing;
  std::map<Try, std::vector<CaseResult>> due;
  for (const CaseResult& it : all) {
    if (it.model != launch.model || (!is_baseline && it.side != launch.side) ||
        purpose_for(checks, run, it) != launch.purpose)
      continue;
    const RetryCounts counts = count_retries(run, it, static_cast<int>(all.size()));
    const Tally on_new = counts.repeats.on_new;
    const bool always_fails =
        on_new.hits > 0 && on_new.hits == on_new.tries && counts.repeats.on_old.hits == 0;
    const bool is_spare = always_fails && ++always_failing[{it.side, it.check}] > k_enough_cases;
    const Try way = counts.next(is_baseline, has_time);
    if ((is_spare && !has_time) || way == Try::none) continue;
    // One try of the baseline serves every candidate.
    find_or_add(due[way], it,
                [&](const CaseResult& other) { return other.check == it.check && other.name == it.name; });
  }
  return due.empty() ? DueSuspects() : DueSuspects{due.begin()->first, due.begin()->second};
}

}  // namespace bracket
