#pragma once

#include <string>
#include <vector>

#include "check/assessment.hpp"

// What the checks with cases share in the analysis.
namespace bracket {

using Trials = std::vector<const Trial*>;

// The cases of a check that any side has a trial of, in order.
std::vector<std::string> case_names(const Assessment& assessment, Check check);
Trials trials_of(const Assessment& assessment, Check check, const std::string& side, const std::string& name);

// Null when there is none.
const Trial* first_failed(const Trials& trials);
bool was_sent(const Trials& trials);
// Why none of them was sent.
std::string untested_reason(const Trials& trials);

// "retyped (streamed)".
std::string failure_kind(const Trial& trial);

CaseFailure failure_of(const Run& run, const Observation& seen, const std::string& expected,
                       const std::string& received);

// Adds the case to the report, with how to repeat its failure, and objects where it must. `old_trials` are
// empty when there is one side.
void add_case(const Assessment& assessment, CaseResult result, const Trials& old_trials,
              const Trials& new_trials);

}  // namespace bracket
