
#include "check/scripted/player.hpp"
#include "checks/parser/assess.hpp"

namespace bracket {
namespace {

constexpr const char* k_parser = "parser";
constexpr Option k_chat_template_file{"chat-template-file", "FILE",
                                      "The template for the parser check; needs no -m", OptionKind::path};

void replay_cases(CheckContext& context, ScriptPlayer& player) {
  Arm& arm = context.arms.front();
  // The control comes first, whatever the scenarios hold.
  auto cases = context.inputs.cases_for(k_parser);
  cases.insert(cases.begin(), &context.inputs.control());
  for (const ToolCase* tool_case : cases) {
    if (tool_case != cases.front() && !context.wants(tool_case->name)) continue;
    const Script script = player.script_for(*tool_case);
    if (!script.problem.empty()) {
      record_untested(context, arm.launch, *tool_case, script.problem);
      continue;
    }
    for (const Variant variant : {Variant::unstreamed, Variant::streamed, Variant::streamed_by_byte}) {
      if (!context.all_up()) return;
      TrialRun trial(context, arm, *tool_case, variant);
      const Judgement judgement = player.play(trial, *tool_case, script, variant);
      // A reply that fits in words may be too long byte by byte. After a veto a stream shows only noise.
      if (judgement.outcome == Outcome::not_testable && variant != Variant::unstreamed) break;
      if (trial.finish(judgement) != Outcome::pass) break;
    }
  }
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
      .scripts =
          [](const Inputs& inputs) {
            return mapped(inputs.cases_for(k_parser), [](const ToolCase* it) { return *it; });
          },
      .run_scripted = replay_cases,
      .assess = assess_parser};
}

}  // namespace bracket
