#include "check/exchange.hpp"

#include <future>

#include "client/api.hpp"
#include "client/http.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_largest_body = 16U << 20U;

// A server that fails its first calls may have said why while it loaded.
std::size_t log_start(const Client& client) {
  return client.phase == Phase::connect ? 0 : client.arm.server->log_size();
}

Reply reported(const Client& client, Reply reply, std::size_t log_offset) {
  report_exchange(client.arm,
                  {client.phase, reply.transport, reply.error, &reply, log_offset, client.excused});
  return reply;
}

template <class Call>
auto reported_call(const Client& client, Call call) {
  const std::size_t log_offset = log_start(client);
  try {
    auto value = call();
    report_exchange(client.arm, {client.phase});
    return value;
  } catch (const ApiError& error) {
    report_exchange(client.arm,
                    {client.phase, error.transport, error.what(), nullptr, log_offset, client.excused});
    throw;
  }
}

}  // namespace

void report_exchange(Arm& arm, const Exchange& exchange) {
  ++arm.exchanges[exchange.phase];
  arm.has_drafted |=
      exchange.reply != nullptr && exchange.reply->timings && exchange.reply->timings->draft_n > 0;
  const bool is_excused = exchange.excused == Excused::everything ||
                          (exchange.excused == Excused::silence && exchange.transport == Transport::silent);
  if (!exchange.error.empty() && !is_excused)
    diagnose(arm, exchange.transport, exchange.error, exchange.log_offset);
}

void diagnose(Arm& arm, Transport transport, std::string_view error, std::size_t log_offset) {
  if (transport == Transport::interrupted) return arm.fail(Ending::interrupted, "");
  const bool lost_contact = transport == Transport::cut || transport == Transport::unreachable;
  if (auto death = arm.server->death(lost_contact ? 2 : 0, log_offset)) return arm.fail(Ending::died, *death);
  if (transport == Transport::silent) return arm.fail(Ending::hung, fmt::format("went quiet: {}", error));
  if (lost_contact && fetch(arm.endpoint(), {"/health", "", {10, 10}}, k_largest_body).result.transport ==
                          Transport::unreachable)
    arm.fail(Ending::died, fmt::format("stopped answering: {}", error));
}

Reply Client::chat(const ChatRequest& request, int prompt_tokens) const {
  Timeouts timeouts{prefill_limit_s(arm, prompt_tokens), arm.limits.silence_s};
  if (!request.stream)
    timeouts.first_s += arm.limits.silence_s + 10 * arm.pace.decode(request.max_tokens, prompt_tokens);
  const std::size_t log_offset = log_start(*this);
  Reply reply = bracket::chat(arm.endpoint(), request, timeouts);
  if (reply.transport == Transport::silent && !reply.first_token_s) reply.error += " (--prefill-timeout)";
  return reported(*this, std::move(reply), log_offset);
}

Reply Client::chat(const ChatRequest& request, const Timeouts& timeouts) const {
  const std::size_t log_offset = log_start(*this);
  return reported(*this, bracket::chat(arm.endpoint(), request, timeouts), log_offset);
}

std::vector<Reply> Client::chat_at_once(const std::vector<ChatRequest>& requests,
                                        const Timeouts& timeouts) const {
  const std::size_t log_offset = log_start(*this);
  std::vector<Reply> replies;
  for (auto& pending : mapped(requests, [&](const ChatRequest& it) {
         return std::async(std::launch::async, bracket::chat, arm.endpoint(), it, timeouts);
       }))
    replies.push_back(reported(*this, pending.get(), log_offset));
  return replies;
}

Fetched Client::fetch(const std::string& path, const std::string& body, double limit_s) const {
  const std::size_t log_offset = log_start(*this);
  Fetched fetched = bracket::fetch(arm.endpoint(), {path, body, {limit_s, limit_s}}, k_largest_body);
  report_exchange(arm, {phase, fetched.result.transport, fetched.result.error, nullptr, log_offset, excused});
  return fetched;
}

Props Client::props(double limit_s) const {
  return reported_call(*this, [&] { return get_props(arm.endpoint(), limit_s); });
}

Strings Client::models() const {
  return reported_call(*this, [&] { return list_models(arm.endpoint(), quick_call_limit_s(arm)); });
}

std::string Client::apply_template(const ChatRequest& request) const {
  std::size_t bytes = 0;
  for (const auto& message : request.messages) bytes += message.content.size();
  return reported_call(*this, [&] {
    return bracket::apply_template(arm.endpoint(), request, quick_call_limit_s(arm, bytes));
  });
}

std::vector<int> Client::tokenize(std::string text, bool as_prompt) const {
  const double limit_s = quick_call_limit_s(arm, text.size());
  return reported_call(
      *this, [&] { return bracket::tokenize(arm.endpoint(), std::move(text), as_prompt, limit_s); });
}

double prefill_limit_s(const Arm& arm, int prompt_tokens) {
  const Limits& limits = arm.limits;
  if (limits.prefill_s) return *limits.prefill_s;
  // With no pace yet this may be a first request, which can page in the whole model.
  if (arm.pace.prefill_s == 0) return std::max(5 * limits.silence_s, 15.0);
  // Attention slows a long prompt by more than short probes can show.
  const double linear_s = arm.pace.prefill_s * prompt_tokens;
  return std::max(limits.silence_s, 10.0) +
         10 * std::max(arm.pace.prefill(prompt_tokens), linear_s * (1 + prompt_tokens / 16384.0));
}

double quick_call_limit_s(const Arm& arm, std::size_t bytes) {
  return std::max(arm.limits.silence_s, 10.0) + static_cast<double>(bytes) / 2000;
}

}  // namespace bracket
