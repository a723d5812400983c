
#include "checks/parser/assess.hpp"
#include "checks/parser/definitions.hpp"
#include "harness/scripted/player.hpp"

namespace bracket {
namespace {

constexpr const char* k_parser = "parser";
constexpr Option k_chat_template_file{"chat-template-file", "FILE",
                                      "The template for the parser check; needs no -m", OptionKind::path};

// Whether it passed.
bool replay_case(CheckContext& context, ScriptPlayer& player, const ToolCase& tool_case) {
  Arm& arm = context.arms.front();
  const Script script = player.script_for(tool_case);
  if (!script.problem.empty() || (tool_case.is_forbidden && script.style == ScriptStyle::past_the_grammar)) {
    record_untested(context, arm.launch, tool_case,
                    script.problem.empty() ? "the grammar vetoes every call" : script.problem);
    return false;
  }
  // Whether a grammar fits a schema does not depend on how the reply is sent.
  std::vector variants = {Variant::unstreamed};
  if (!tool_case.is_forbidden) variants.push_back(Variant::streamed);
  if (!tool_case.is_generated) variants.push_back(Variant::streamed_by_byte);
  for (const Variant variant : variants) {
    if (!context.all_up()) return false;
    TrialRun trial(context, arm, tool_case, variant);
    const Judgement judgement = player.play(trial, tool_case, script, variant);
    // A reply that fits in words may be too long byte by byte. After a veto a stream shows only noise.
    if (judgement.outcome == Outcome::not_testable && variant != Variant::unstreamed) break;
    if (trial.finish(judgement) != Outcome::pass) return false;
  }
  return true;
}

void replay_cases(CheckContext& context, ScriptPlayer& player) {
  // The control comes first, whatever the scenarios hold.
  replay_case(context, player, context.inputs.control());
  if (context.all_up() && context.wants(k_definitions_case)) show_definitions(context);
  Strings failed;
  for (const ToolCase* tool_case : context.inputs.cases_for(k_parser)) {
    if (!context.wants(tool_case->name) || !context.all_up()) continue;
    // A grammar that forbids the right call too would pass for a strict one.
    if (has(failed, tool_case->counterpart))
      record_untested(context, context.arms.front().launch, *tool_case,
                      "the call that fits the schema fails");
    else if (!replay_case(context, player, *tool_case))
      failed.push_back(tool_case->name);
  }
}

std::vector<CaseName> parser_cases(const CheckPlan& /*plan*/, const Inputs& inputs) {
  std::vector<CaseName> cases = {{k_control_case, {}, true}, {k_definitions_case, {}, true}};
  for (const ToolCase* it : inputs.cases_for(k_parser))
    cases.push_back({it->name, it->counterpart.empty() ? Strings() : Strings{it->counterpart}, true});
  return cases;
}

}  // namespace

// The same known text goes through each build's parser of tool calls.
Check parser_check() {
  return {
      .name = k_parser,
      .reads_tool_cases = true,
      .options = {k_chat_template_file},
      .options_turn_it_on = false,
      .options_follow = option::k_scenarios.key,
      .configure = [](Settings& settings,
                      CheckPlan& plan) { plan.chat_template_file = settings[k_chat_template_file].path(); },
      .write_options =
          [](const CheckPlan& plan, Settings& settings) {
            settings[k_chat_template_file] = {{plan.chat_template_file}};
          },
      .case_names = parser_cases,
      .stored = {.records = {definitions_record()}},
      .scripts =
          [](const Inputs& inputs) {
            return mapped(inputs.cases_for(k_parser), [](const ToolCase* it) { return *it; });
          },
      .run_scripted = replay_cases,
      .assess = assess_parser};
}

}  // namespace bracket
