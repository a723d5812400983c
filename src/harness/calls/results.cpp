#include "harness/calls/results.hpp"

namespace bracket {

Strings case_names(const Assessment& assessment) {
  Strings names;
  for (const Trial* trial : records_of<Trial>(assessment.run, assessment.model)) {
    if (trial->check == assessment.check) add_once(names, trial->name);
  }
  return names;
}

Trials trials_of(const Assessment& assessment, const std::string& side, const std::string& name) {
  Trials trials = assessment.records<Trial>(side);
  std::erase_if(trials, [&](const Trial* it) { return it->check != assessment.check || it->name != name; });
  if (was_sent(trials))
    std::erase_if(trials,
                  [](const Trial* trial) { return trial->judgement.outcome == Outcome::not_testable; });
  return trials;
}

const Trial* first_failed(const Trials& trials) {
  const Trial* found = nullptr;
  for (const Trial* trial : trials) {
    if (trial->judgement.outcome == Outcome::crashed) return trial;
    if (found == nullptr && is_failure(trial->judgement.outcome)) found = trial;
  }
  return found;
}

bool was_sent(const Trials& trials) {
  return std::ranges::any_of(
      trials, [](const Trial* trial) { return trial->judgement.outcome != Outcome::not_testable; });
}

std::string untested_reason(const Trials& trials) {
  return trials.empty() ? "the check ended before this case" : trials.front()->judgement.place;
}

std::string failure_kind(const Trial& trial) {
  const Outcome outcome = trial.judgement.outcome;
  std::string kind =
      replace_all(replace_all(replace_all(name_of(outcome), "_", " "), "json", "JSON"), "http", "HTTP");
  if (outcome == Outcome::crashed) kind = "the server died or hung";
  if (outcome == Outcome::vetoed) kind += " by the grammar";
  if (outcome == Outcome::reasoning_used_budget) kind = "reasoning used up the budget";
  return trial.variant == Variant::unstreamed
             ? kind
             : fmt::format("{} ({})", kind, replace_all(name_of(trial.variant), "_", " "));
}

// "Wrong value" alone would not tell the reader what broke.
std::string headline_of(const Trial& trial) {
  const Judgement& it = trial.judgement;
  if (it.outcome != Outcome::wrong_value && it.outcome != Outcome::bad_envelope) return failure_kind(trial);
  return fmt::format("{}; in {}, expected {}, received {}", failure_kind(trial), it.place,
                     shorten(it.expected, 40), shorten(it.received, 40));
}

void add_case(const Assessment& assessment, CaseResult result, const Trials& old_trials,
              const Trials& new_trials) {
  const Trial* failed =
      first_failed(new_trials) != nullptr ? first_failed(new_trials) : first_failed(old_trials);
  const bool informational =
      failed != nullptr && (failed->informational || (failed->is_optional && !assessment.compares()));
  if (informational && has(std::array{Change::regressed, Change::fixed, Change::inconclusive}, result.change))
    result.change = Change::changed;
  if (informational) result.detail += " (informational)";
  result.blocks =
      !informational && (result.change == Change::inconclusive
                             ? result.blocks
                             : result.change == Change::regressed || result.change == Change::fail);
  result.summary = result.detail;
  result.is_tool_call = true;
  result.harm = Harm::tool_call;
  if (failed != nullptr) {
    result.failure =
        failure_of(assessment.run, failed->launch, failed->variant, failed->judgement, failed->evidence);
    result.detail += fmt::format(". In {}, expected {}, received {}", result.failure->place,
                                 result.failure->expected, result.failure->received);
  }
  const std::string what = fmt::format("{} case {}", result.check, result.name);
  const std::string reason =
      failed != nullptr && result.change != Change::inconclusive
          ? fmt::format("{} {}: {}", what, result.change == Change::fail ? "fails" : "newly fails",
                        headline_of(*failed))
          : fmt::format("{} may have got worse ({})", what, result.summary);
  assessment.add(std::move(result), reason);
}

}  // namespace bracket
