#pragma once

#include "check/assessment.hpp"
#include "check/context.hpp"

namespace bracket {

constexpr const char* k_tools = "tools";

struct ToolsSettings {
  int cases = 0;  // counted once the scenarios are read
  int tries = 1;  // of each case, at first
};

// Preflight has found that the side's chat template leaves tools out of the prompt.
struct ToolsLeftOut {
  int launch = 0;
};

// Whether that is so on every side that has had its preflight.
bool no_side_shows_tools(const Run& run, const std::string& model);

// What one side may spend on a model that thinks before every call.
double thinking_allowance_s(const Plan& plan, const std::string& model);

void look_for_tools(CheckContext& context);
void run_tools(CheckContext& context);
void assess_tools(const Assessment& assessment);

}  // namespace bracket
