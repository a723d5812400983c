#include "check/calls/results.hpp"
#include "checks/tools/retries.hpp"
#include "checks/tools/tools.hpp"

namespace bracket {
namespace {

std::string counts(const std::string& side, const Trials& trials) {
  const auto failures =
      std::ranges::count_if(trials, [](const Trial* trial) { return is_failure(trial->judgement.outcome); });
  const Trial* failed = first_failed(trials);
  return fmt::format("{}: {} of {} failed{}", side, failures, trials.size(),
                     failed == nullptr ? "" : ", " + failure_kind(*failed));
}

int gravity(const ToolOutcomes::Ruling& ruling) {
  switch (ruling.change) {
    case Change::regressed:
      return 5;
    case Change::inconclusive:
      return ruling.may_be_worse ? 4 : 1;
    case Change::fixed:
      return 3;
    case Change::both_fail:
      return 2;
    default:
      return 0;
  }
}

void assess_case(const Assessment& assessment, const ToolOutcomes& outcomes, const std::string& side,
                 const std::string& name) {
  const bool compares = assessment.compares();
  Trials old_trials = compares ? trials_of(assessment, assessment.baseline(), name) : Trials();
  Trials new_trials = trials_of(assessment, side, name);
  CaseResult result = assessment.new_case(side, name);
  if (!was_sent(new_trials) || (compares && !was_sent(old_trials))) {
    result.detail = untested_reason(was_sent(new_trials) ? old_trials : new_trials);
    return add_case(assessment, result, {}, {});
  }
  if (!compares) {
    result.change = first_failed(new_trials) != nullptr ? Change::fail : Change::pass;
    result.detail = counts(side, new_trials);
    return add_case(assessment, result, {}, new_trials);
  }
  const auto plain = outcomes.rule(side, name, Variant::unstreamed);
  const auto streamed = outcomes.rule(side, name, Variant::streamed);
  const Variant graver = gravity(streamed) > gravity(plain) ? Variant::streamed : Variant::unstreamed;
  // Counts from the way of sending that is in order would only water the others down.
  if (gravity(streamed) != gravity(plain)) {
    for (Trials* trials : {&old_trials, &new_trials})
      std::erase_if(*trials, [&](const Trial* trial) { return trial->variant != graver; });
  }
  const auto ruling = graver == Variant::streamed ? streamed : plain;
  result.change = ruling.change;
  result.blocks = ruling.may_be_worse;
  result.detail = counts(assessment.baseline(), old_trials) + "; " + counts(side, new_trials);
  add_case(assessment, result, old_trials, new_trials);
}

// "Nothing newly broken" must not be taken for "tool calls work".
void note_if_none_worked(const Assessment& assessment, const std::string& side) {
  const Trial* example = nullptr;
  bool all_refused = true;
  for (const auto& trial : assessment.run.all<Trial>()) {
    const Launch& launch = assessment.run.launch(trial.launch);
    const Outcome outcome = trial.judgement.outcome;
    if (trial.check != k_tools || launch.model != assessment.model ||
        (launch.side != side && launch.side != assessment.baseline()) || outcome == Outcome::not_testable)
      continue;
    if (outcome == Outcome::pass) return;
    all_refused &= outcome == Outcome::http_error;
    if (example == nullptr) example = &trial;
  }
  if (example == nullptr) return;
  const std::string cause =
      all_refused
          ? example->judgement.received
          : failure_kind(*example) +
                (example->judgement.outcome == Outcome::reasoning_used_budget ? "; try --no-think" : "");
  const bool tested_nothing = all_refused && assessment.check_plan().list.size() == 1;
  assessment.add_objection(side, tested_nothing ? Verdict::error : Verdict::pass,
                           "no case of the tools check worked on either side ({})", cause);
}

}  // namespace

void assess_tools(const Assessment& assessment) {
  const ToolOutcomes outcomes(assessment.run, assessment.model);
  for (const auto& side : assessment.judged_sides()) {
    if (!outcomes.has_tried(side)) continue;
    for (const auto& name : case_names(assessment)) assess_case(assessment, outcomes, side, name);
    if (assessment.compares()) note_if_none_worked(assessment, side);
  }
}

}  // namespace bracket
