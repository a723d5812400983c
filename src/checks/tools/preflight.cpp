// What is found out ahead of the cases, and what that means for the time that they get.
#include "checks/tools/tools.hpp"
#include "harness/budget.hpp"
#include "harness/calls/sender.hpp"
#include "harness/exchange.hpp"

namespace bracket {
namespace {

// Some builds describe the tools themselves where the template does not, so the prompt has the last word.
void look_for_tools(CheckContext& context) {
  Arm& arm = context.arms.front();
  if (!arm.props.template_lacks_tools) return;
  const auto cases =
      filtered(context.inputs.cases_for(k_tools), [](const ToolCase* it) { return !it->tools.empty(); });
  if (cases.empty()) return;
  try {
    const std::string prompt =
        Client{arm, Phase::preflight, Excused::everything}.apply_template(request_for(*cases[0], "Hello"));
    if (!contains(prompt, cases[0]->tools[0].name)) context.record(ToolsLeftOut{arm.launch});
  } catch (const ApiError&) {
    return;  // the cases will show it
  }
}

// llama.cpp learns how to parse a call from how the template writes one.
void look_for_calls(CheckContext& context) {
  Arm& arm = context.arms.front();
  const auto cases = filtered(context.inputs.cases_for(k_tools),
                              [](const ToolCase* it) { return !it->expected.calls.empty(); });
  if (cases.empty()) return;
  ChatRequest request = request_for(*cases[0], "Hello");
  add_tool_results(request, cases[0]->expected, Strings(cases[0]->expected.calls.size(), "Done."));
  const auto prompt = [&] {
    return Client{arm, Phase::preflight, Excused::everything}.apply_template(request);
  };
  try {
    const std::string with_calls = prompt();
    for (Message& it : request.messages) it.calls.clear();
    if (prompt() == with_calls) context.record(CallsLeftOut{arm.launch});
  } catch (const ApiError&) {
    return;  // the cases will show it
  }
}

void try_without_thinking(CheckContext& context) {
  Arm& arm = context.arms.front();
  if (!arm.has_thought || !arm.is_up()) return;
  const Reply reply = Client{arm, Phase::preflight}.chat(
      {.messages = {{"user", "Hello"}}, .max_tokens = 16, .thinking = false, .ends_thinking = true}, 100);
  if (reply.ok() && !is_still_reasoning(reply)) context.record(StopsThinking{arm.launch});
}

}  // namespace

void probe_for_tools(CheckContext& context) {
  if (context.check_plan().embeds) return;
  look_for_tools(context);
  if (has(context.check_plan().list, k_tools)) look_for_calls(context);
  try_without_thinking(context);
}

bool no_side_shows_tools(const Run& run, const std::string& model) {
  return std::ranges::all_of(run.plan().sides, [&](const Side& it) {
    return !has_served(run, it.label, model) || first_record<ToolsLeftOut>(run, it.label, model) != nullptr;
  });
}

double thinking_allowance_s(const Plan& plan, const std::string& model) {
  return side_share_s(plan, plan.checks(model).needs.timed_arms ? 0.25 : 0.85);
}

double all_cases_s(const Run& run, const std::string& model, const Pace& pace, int reply_tokens) {
  constexpr int k_usual_prompt = 250;
  const auto& [cases, tries] = run.plan().checks(model).settings.get<ToolsSettings>();
  const bool will_give_up = first_record<CallsLeftOut>(run, run.plan().baseline().label, model) != nullptr;
  return 2.0 * (will_give_up ? std::min(cases, int{k_cases_to_give_up}) : cases) * tries *
         (pace.prefill(k_usual_prompt) + pace.decode(reply_tokens, k_usual_prompt));
}

bool thinks_too_long(const Run& run, const std::string& model) {
  const Plan& plan = run.plan();
  const ServerInfo* info = find_server_info(run, plan.baseline().label, model);
  return info != nullptr && info->thinks && plan.checks(model).needs.timed_arms &&
         plan.checks(model).scenarios.empty() &&
         all_cases_s(run, model, info->pace, k_usual_thinking) > thinking_allowance_s(plan, model);
}

bool spares_thinking(const Run& run, const std::string& model) {
  return thinks_too_long(run, model) &&
         first_record<StopsThinking>(run, run.plan().baseline().label, model) != nullptr;
}

}  // namespace bracket
