#pragma once

#include "harness/context.hpp"

namespace bracket {

// How much of a check's cases to run now.
struct Portion {
  enum Which { all, core, behind_long_prompt } which = all;
  double check_s = HUGE_VAL;       // what the baseline may spend on this check,
  double first_case_s = HUGE_VAL;  // or on its first case, if that takes longer
};

// Tries those of the check's cases that are due on each of the context's arms, and stores the tries and what
// is left. Gives the time that the baseline took. `player` is given on the scripted model.
double run_cases(const Check& check, CheckContext& context, ScriptPlayer* player = nullptr,
                 Portion portion = {});

// The core cases of these checks, on the user's model.
void run_core_cases(const std::vector<const Check*>& checks, CheckContext& context);

// Those that go on from an arm's long prompt.
void run_cases_behind_long_prompt(const std::vector<const Check*>& checks, CheckContext& context);

// Their other cases. The baseline's `allowance_s` is shared so that each check gets as much as any other, or
// all that it needs.
void run_other_cases(const std::vector<const Check*>& checks, CheckContext& context, double allowance_s);

// Tries the cases of `context.retrying` once more on its one arm, and stores nothing.
std::vector<Try> run_cases_again(const Check& check, CheckContext& context, ScriptPlayer* player);

// Tries the suspects again on the context's one arm, until each is settled. `player` is given on the scripted
// model.
void run_retries(const CheckList& checks, CheckContext& context, ScriptPlayer* player = nullptr);

// Those of these regressions that now pass several times in a row on the context's one arm. It stores
// nothing.
std::vector<CaseId> find_cured(const CheckList& checks, CheckContext& context,
                               const std::vector<CaseResult>& regressions);

}  // namespace bracket
