#include "checks/calls/trial.hpp"

#include <fmt/core.h>

#include "plan/server_flags.hpp"
#include "plan/side.hpp"
#include "util/interrupt.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

std::string file_safe(std::string name) {
  for (char& letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0) letter = '-';
  }
  return name;
}

}  // namespace

TrialRun::TrialRun(Turn& turn, Arm& arm, Check check, const ToolCase& tool_case, Variant variant)
    : m_turn(turn),
      m_arm(arm),
      m_trial{arm.launch, check, tool_case.name, variant, tool_case.informational},
      m_start_s(turn.clock()) {
  turn.show(fmt::format("{}: {} {}", arm.side->label, name_of(check), tool_case.name));
}

Reply TrialRun::send(ChatRequest request) {
  request.stream = m_trial.variant != Variant::unstreamed;
  request.keeps_raw_reply = true;
  note_call("/v1/chat/completions", request);
  Reply reply = bracket::send(m_arm, request, static_cast<int>(m_request.size()), m_turn.plan().limits);
  m_reply = std::move(reply.raw);
  return reply;
}

void TrialRun::note_call(const std::string& path, const ChatRequest& request) {
  m_path = path;
  m_request = request_body(m_arm.server->endpoint(), request);
  m_reply.clear();
}

void TrialRun::keep_evidence() {
  const std::string stem =
      fmt::format("cases/{:04}-{}-{}-{}", m_turn.run().trials.size(), name_of(m_trial.check),
                  file_safe(m_trial.name), file_safe(m_arm.side->label));
  const Endpoint& endpoint = m_arm.server->endpoint();
  m_trial.evidence = {stem + ".request.json", stem + ".reply.txt", to_string(endpoint.url) + m_path,
                      !endpoint.api_key.empty(), m_arm.server->is_launched() ? m_arm.server->command() : ""};
  m_turn.folder.add_text(m_trial.evidence->request, m_request);
  m_turn.folder.add_text(m_trial.evidence->reply, m_reply);
}

Outcome TrialRun::finish(Judgement judgement) {
  if (interrupted()) return Outcome::not_testable;
  const bool crashed = m_arm.ending == Ending::died || m_arm.ending == Ending::hung;
  m_trial.judgement = crashed ? Judgement{Outcome::crashed, "the server", "to stay up", "it " + m_arm.detail}
                              : std::move(judgement);
  if (is_failure(m_trial.judgement.outcome) && !m_request.empty()) keep_evidence();
  if (crashed && m_arm.server->is_launched()) {
    m_turn.folder.append(Finding{
        Severity::warning, "server_died",
        fmt::format("{} was started again after the {} case {}: it {}\nlog: {}", m_arm.side->label,
                    name_of(m_trial.check), m_trial.name, m_arm.detail, m_arm.server->log().string())});
    m_turn.restart(m_arm);
  }
  m_trial.cost_s = m_turn.clock() - m_start_s;
  m_turn.folder.append(m_trial);
  return m_trial.judgement.outcome;
}

void record_untested(Turn& turn, int launch, Check check, const ToolCase& tool_case,
                     const std::string& reason) {
  turn.folder.append(Trial{.launch = launch,
                           .check = check,
                           .name = tool_case.name,
                           .judgement = {Outcome::not_testable, reason}});
}

bool keeps_reasoning_in_content(const Side& side) {
  const std::string inherited =
      variable(server_environment(side.command, current_environment()), "LLAMA_ARG_THINK");
  return is_one_of(flag_value(side.command.args, {"--reasoning-format"}).value_or(inherited),
                   {"none", "deepseek-legacy"});
}

}  // namespace bracket
