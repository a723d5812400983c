#include "harness/calls/trial.hpp"

#include "base/os/interrupt.hpp"
#include "harness/exchange.hpp"
#include "llama/client/request_body.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/side.hpp"

namespace bracket {

TrialRun::TrialRun(CheckContext& context, Arm& arm, const ToolCase& tool_case, Variant variant)
    : m_context(context),
      m_arm(arm),
      m_trial{arm.launch, context.check, tool_case.name, variant, tool_case.informational},
      m_start_s(context.clock()) {
  m_trial.is_optional = tool_case.is_generated;
  context.begin_case(arm, tool_case.name);
}

Reply TrialRun::send(ChatRequest request) {
  request.stream = m_trial.variant != Variant::unstreamed;
  request.keeps_raw_reply = true;
  note_call(k_chat_path, request);
  Reply reply = Client{m_arm}.chat(request, static_cast<int>(m_request.size()));
  m_reply = std::move(reply.raw);
  return reply;
}

void TrialRun::note_call(const std::string& path, const ChatRequest& request) {
  m_path = path;
  m_request = request_body(m_arm.endpoint(), request);
  m_reply.clear();
}

Outcome TrialRun::finish(Judgement judgement) {
  if (interrupted() || m_arm.ending == Ending::crowded_out) return Outcome::not_testable;
  const bool crashed = m_arm.has_crashed();
  m_trial.judgement = crashed ? Judgement{Outcome::crashed, "the server", "to stay up", "it " + m_arm.detail}
                              : std::move(judgement);
  if (is_failure(m_trial.judgement.outcome) && !m_request.empty())
    m_trial.evidence = m_context.keep_evidence(m_arm, m_trial.name, m_path, {m_request, m_reply});
  m_context.revive(m_arm, m_trial.name);
  m_trial.cost_s = m_context.clock() - m_start_s;
  m_context.record(m_trial);
  return m_trial.judgement.outcome;
}

void record_untested(CheckContext& context, int launch, const ToolCase& tool_case,
                     const std::string& reason) {
  context.record(Trial{.launch = launch,
                       .check = context.check,
                       .name = tool_case.name,
                       .judgement = {Outcome::not_testable, reason},
                       .is_optional = tool_case.is_generated});
}

bool keeps_reasoning_in_content(const Side& side) {
  const std::string inherited =
      variable(server_environment(side.command, current_environment()), "LLAMA_ARG_THINK");
  return is_one_of(flag_value(side.command.args, {"--reasoning-format"}).value_or(inherited),
                   {"none", "deepseek-legacy"});
}

}  // namespace bracket
