
#include "checks/parser/parser.hpp"
#include "data/store/stored_as.hpp"
#include "harness/scripted/player.hpp"

namespace bracket {

BRACKET_FIELDS(Parsed, key_order, is_forbidden, shown)

namespace {
constexpr Option k_chat_template_file{"chat-template-file", "FILE",
                                      "The template for the parser check; needs no -m", OptionKind::path};

std::string key_order(const std::vector<ToolCall>& calls) {
  Strings keys;
  for (const auto& call : calls) {
    const Json arguments = parse_json(call.arguments).value_or(Json::object());
    for (const auto& item : arguments.items()) keys.push_back(item.key());
  }
  return join(keys, ", ");
}

// A grammar that forbids the right call too would pass for a strict one.
bool counterpart_fails(const Attempt& attempt, const ToolCase& tool_case) {
  if (tool_case.counterpart.empty() || attempt.context.retrying != nullptr) return false;
  const Tries tries = tries_named(attempt.context.tries(attempt.arm.label()), tool_case.counterpart);
  return !tries.empty() && (!was_tested(tries) || first_failed(tries) != nullptr);
}

Facts replay(Attempt& attempt, const ToolCase& tool_case) {
  if (counterpart_fails(attempt, tool_case)) return {not_testable("the call that fits the schema fails")};
  const Script script = attempt.player->script_for(tool_case);
  if (!script.problem.empty()) return {not_testable(script.problem)};
  if (tool_case.is_forbidden && script.style == ScriptStyle::past_the_grammar)
    return {not_testable("the grammar vetoes every call")};
  CallSender sender{attempt.arm, attempt.variant};
  const Problem problem = attempt.player->play(sender, tool_case, script);
  const Parsed parsed{tool_case.is_forbidden || problem ? "" : key_order(sender.calls),
                      tool_case.is_forbidden};
  // After a veto, a stream shows only noise.
  return {problem, parsed, sender.last, static_cast<bool>(problem)};
}

Case case_for(const ToolCase& tool_case) {
  Case test{.name = tool_case.name,
            .run = [&tool_case](Attempt& it) { return replay(it, tool_case); },
            .is_scripted = true,
            .is_optional = tool_case.is_generated,
            .informational = tool_case.informational};
  // Whether a grammar fits a schema does not depend on how the reply is sent.
  if (!tool_case.is_forbidden) test.tries.push_back(Variant::streamed);
  if (!tool_case.is_generated) test.tries.push_back(Variant::streamed_by_byte);
  if (!tool_case.counterpart.empty()) test.helpers = {tool_case.counterpart};
  return test;
}

Cases parser_cases(const Known& known) {
  Cases cases = {case_for(known.inputs().control()),
                 {.name = k_definitions_case, .run = show_definitions, .is_scripted = true}};
  cases[0].is_always_run = true;
  for (const ToolCase* it : known.inputs().cases_for(k_parser)) cases.push_back(case_for(*it));
  return cases;
}

void add_parser_scripts(CheckPlan& /*plan*/, Inputs& inputs) {
  for (const ToolCase* it : inputs.cases_for(k_parser)) inputs.scripts.push_back(*it);
}

}  // namespace

// The same known text goes through each build's parser of tool calls.
Check parser_check() {
  return {
      .name = k_parser,
      .subject = "the parsing of tool calls",
      .reads_tool_cases = true,
      .options = {k_chat_template_file},
      .options_turn_it_on = false,
      .options_follow = option::k_scenarios.key,
      .configure = [](Settings& settings,
                      CheckPlan& plan) { plan.chat_template_file = settings[k_chat_template_file].path(); },
      .prepare = add_parser_scripts,
      .stored = {values_of<Parsed>()},
      .cases = parser_cases,
      .cases_need = CaseModels::scripted,
      .compare = compare_parsers,
      .assess = assess_parser};
}

}  // namespace bracket
