#pragma once

#include "llama/requests/scenario.hpp"

namespace bracket {

// Each value that one of the file's `schemas` allows or forbids becomes a tool call for `check`, and a
// request with that schema as its response_format. Throws InputError.
void add_schema_cases(const ScenarioNode& top, const std::string& check, Scenario& scenario);

}  // namespace bracket
