#include "check/arm.hpp"
#include <fmt/core.h>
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

void Arm::fail(Ending how, std::string why) {
  if (!is_up()) return;
  ending = how;
  detail = std::move(why);
}

bool CheckContext::all_up() const {
  return !interrupted() && std::ranges::all_of(arms, [](const Arm& arm) { return arm.is_up(); });
}

void CheckContext::revive(Arm& arm, Check check, const std::string& name) {
  if (!arm.has_crashed() || !arm.server->is_launched()) return;
  folder.append(
      Finding{Severity::warning, "server_died",
              fmt::format("{} was started again after the {} case {}: it {}\nlog: {}", arm.side->label,
                          name_of(check), name, arm.detail, arm.server->log().string())});
  restart(arm);
}

Reproduction keep_evidence(RunFolder& folder, Arm& arm, Check check, const std::string& name,
                           const std::string& path, const std::string& request, const std::string& reply) {
  const std::string stem =
      fmt::format("cases/{:04}-{}-{}-{}", folder.run().trials.size() + folder.run().observations.size(),
                  name_of(check), file_safe(name), file_safe(arm.side->label));
  const Endpoint& endpoint = arm.server->endpoint();
  Reproduction evidence{stem + ".request.json", stem + ".reply.txt", to_string(endpoint.url) + path,
                        !endpoint.api_key.empty(), arm.server->is_launched() ? arm.server->command() : ""};
  folder.add_text(evidence.request, request);
  folder.add_text(evidence.reply, reply);
  return evidence;
}

double prefill_limit_s(const Arm& arm, int prompt_tokens, const Limits& limits) {
  if (limits.prefill_s) return *limits.prefill_s;
  // With no pace yet this may be a first request, which can page in the whole model.
  if (arm.pace.prefill_s == 0) return std::max(5 * limits.silence_s, 15.0);
  // Attention slows a long prompt by more than short probes can show.
  const double linear_s = arm.pace.prefill_s * prompt_tokens;
  return std::max(limits.silence_s, 10.0) +
         10 * std::max(arm.pace.prefill(prompt_tokens), linear_s * (1 + prompt_tokens / 16384.0));
}

Reply send(Arm& arm, const ChatRequest& request, int prompt_tokens, const Limits& limits) {
  const std::size_t log_offset = arm.server->log_size();
  Timeouts timeouts{prefill_limit_s(arm, prompt_tokens, limits), limits.silence_s};
  if (!request.stream)
    timeouts.first_s += limits.silence_s + 10 * arm.pace.decode(request.max_tokens, prompt_tokens);
  Reply reply = chat(arm.server->endpoint(), request, timeouts);
  if (reply.transport == Transport::silent && !reply.first_token_s) reply.error += " (--prefill-timeout)";
  arm.has_drafted |= reply.timings && reply.timings->draft_n > 0;
  if (!reply.ok()) note_broken_call(arm, reply.transport, reply.error, log_offset);
  return reply;
}

void note_broken_call(Arm& arm, Transport transport, const std::string& error, std::size_t log_offset) {
  if (transport == Transport::interrupted) return arm.fail(Ending::interrupted, "");
  const bool lost_contact = transport == Transport::cut || transport == Transport::unreachable;
  if (auto death = arm.server->death(lost_contact ? 2 : 0, log_offset)) return arm.fail(Ending::died, *death);
  if (transport == Transport::silent) return arm.fail(Ending::hung, "went quiet: " + error);
  if (lost_contact && fetch(arm.server->endpoint(), {"/health", "", {10, 10}}, 1U << 20U).result.transport ==
                          Transport::unreachable) {
    arm.fail(Ending::died, "stopped answering: " + error);
  }
}

void guard_sample(Arm& arm, Sample& sample, const std::function<void()>& work) {
  const std::size_t log_offset = arm.server->log_size();
  try {
    work();
  } catch (const ApiError& error) {
    note_broken_call(arm, error.transport, error.what(), log_offset);
    sample.validity = Validity::failed;
    sample.detail = error.what();
  } catch (const RunError& error) {
    sample.validity = Validity::unusable;
    sample.detail = error.what();
  }
}

double quick_call_limit_s(const Limits& limits, int tokens) {
  return std::max(limits.silence_s, 10.0) + tokens / 2000.0;
}

}  // namespace bracket
