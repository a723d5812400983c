
#include "checks/tools/tools.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {
namespace {

constexpr Option k_tool_tries{"tool-tries", "N", "Tries of each case before the sides are compared (1)"};

void configure_tools(Settings& settings, CheckPlan& plan) {
  plan.settings.edit<ToolsSettings>().tries = settings[k_tool_tries].count(1, 60).value_or(1);
}

void count_cases(CheckPlan& plan, Inputs& inputs) {
  plan.settings.edit<ToolsSettings>().cases = static_cast<int>(inputs.cases_for(k_tools).size());
}

void explain_tools(const Assessment& assessment) {
  if (assessment.check_plan().given && assessment.first<ToolsLeftOut>(assessment.baseline()) != nullptr &&
      no_side_shows_tools(assessment.run, assessment.model))
    assessment.warn(
        FindingCode::input_doubtful,
        "the chat template never shows the tools to the model, so it cannot call them. Use a model that was "
        "trained for tools, or give the server another template after --, with --jinja --chat-template-file "
        "FILE");
}

}  // namespace

BRACKET_FIELDS(ToolsLeftOut, launch)
BRACKET_FIELDS(CallsLeftOut, launch)
BRACKET_FIELDS(StopsThinking, launch)
BRACKET_FIELDS(ToolsSettings, (cases, "tool_cases"), (tries, "tool_tries"))

// The user's model on the scenarios, streamed and not.
Check tools_check() {
  return {.name = k_tools,
          .subject = "tool calls",
          .reads_tool_cases = true,
          .options = {k_tool_tries},
          .options_turn_it_on = false,
          .options_follow = option::k_scenarios.key,
          .configure = configure_tools,
          .prepare = count_cases,
          .stored = {.settings = settings_named<ToolsSettings>(""),
                     .records = {record_named<ToolsLeftOut>("tools_left_out"),
                                 record_named<CallsLeftOut>("calls_left_out"),
                                 record_named<StopsThinking>("stops_thinking")}},
          .preflight = probe_for_tools,
          .cases = tools_cases,
          .compare = compare_tools,
          .assess = assess_tools,
          .explain = explain_tools};
}

}  // namespace bracket
