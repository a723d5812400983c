#pragma once

#include "data/report.hpp"

// The patterns of --accept and --case.
namespace bracket {

// Whether the pattern names the case, as "name" or "check:name".
bool names_case(const std::string& pattern, const std::string& check, const std::string& name);
bool names_case(const Strings& patterns, const std::string& check, const std::string& name);

// A pattern for just this case, which holds no comma.
std::string pattern_for(const std::string& check, const std::string& name);

// Whether the case, or the workload, is to be run.
bool is_chosen(const CaseChoice& choice, const std::string& check, const std::string& name);

// Lets a case that --accept names stop blocking.
void accept_if_named(const Plan& plan, CaseResult& result);

// Whether the result belongs in the report. A helper's does only as evidence that something was tested.
bool is_reported(const CaseChoice& choice, const CaseResult& result);

}  // namespace bracket
