#pragma once

#include <string>
#include <vector>

#include "harness/assessment.hpp"

// From trials of tool calls to cases of a report.
namespace bracket {

using Trials = std::vector<const Trial*>;

// The cases of the check that any side has a trial of, in order.
Strings case_names(const Assessment& assessment);
Trials trials_of(const Assessment& assessment, const std::string& side, const std::string& name);

// Null when there is none.
const Trial* first_failed(const Trials& trials);
bool was_sent(const Trials& trials);
// Why none of them was sent.
std::string untested_reason(const Trials& trials);

// "retyped (streamed)".
std::string failure_kind(const Trial& trial);

// Adds the case to the report, with how to repeat its failure, and objects where it must. `old_trials` are
// empty when there is one side.
void add_case(const Assessment& assessment, CaseResult result, const Trials& old_trials,
              const Trials& new_trials);

}  // namespace bracket
