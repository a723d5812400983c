#pragma once

#include "check/assessment.hpp"
#include "check/context.hpp"

namespace bracket {

constexpr const char* k_tools = "tools";

struct ToolsSettings {
  int cases = 0;  // counted once the scenarios are read
  int tries = 1;  // of each case, at first
};

void run_tools(CheckContext& context);
void assess_tools(const Assessment& assessment);

}  // namespace bracket
