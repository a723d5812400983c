#pragma once

#include "harness/assessment.hpp"
#include "harness/context.hpp"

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

// Preflight has found that the template leaves a past call out, so the server is unlikely to parse one.
struct CallsLeftOut {
  int launch = 0;
};
// So many cases with no call on any side end the check.
constexpr std::size_t k_cases_to_give_up = 3;

// Preflight has found that the side thinks, but not when a request tells it not to.
struct StopsThinking {
  int launch = 0;
};

// Whether the model thinks, and the shipped cases would then not fit a run that also measures speed. A case
// with thinking is then only streamed.
bool thinks_too_long(const Run& run, const std::string& model);

// Whether, on top of that, it can be told not to. Most cases are then asked so.
bool spares_thinking(const Run& run, const std::string& model);

// Then this one is still asked as the user has it, and comes last.
constexpr const char* k_thinking_case = "reasoning-first";

// Of all cases on one side, if each reply has so many tokens.
double all_cases_s(const Run& run, const std::string& model, const Pace& pace, int reply_tokens);
constexpr int k_usual_thinking = 500;

// What one side may spend on a model that thinks before every call.
double thinking_allowance_s(const Plan& plan, const std::string& model);

void probe_for_tools(CheckContext& context);
Cases tools_cases(const Known& known);
Rulings compare_tools(const Comparison& comparison);
void assess_tools(const Assessment& assessment);

}  // namespace bracket
