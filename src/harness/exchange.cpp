#include "harness/exchange.hpp"

#include <future>

#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/os/interrupt.hpp"
#include "base/pauses.hpp"
#include "base/turns.hpp"
#include "harness/evidence.hpp"
#include "harness/health/free_text.hpp"
#include "harness/health/watch.hpp"
#include "harness/own_server.hpp"
#include "llama/client/api.hpp"
#include "llama/client/http.hpp"
#include "llama/client/request_body.hpp"
#include "llama/requests/request_fields.hpp"
#include "llama/server/activity.hpp"
#include "llama/server/log.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_largest_body = 16U << 20U;
constexpr int k_most_tries = 3;

// A server that fails its first calls may have said why while it loaded.
std::size_t log_start(const Client& client) {
  return client.phase == Phase::connect ? 0 : client.arm.server->log_size();
}

// A router loads the model when it is first asked for it.
double with_loading(const Arm& arm, double limit_s) {
  return arm.has_replied || arm.is_tiny ? limit_s : std::max(limit_s, arm.limits.load_s);
}

// A slow image, or tokens that the parser holds back, can keep a sound server silent for minutes. A limit
// that the caller expects to reach stands.
Timeouts patient(const Client& client, Timeouts timeouts) {
  if (client.excused == Excused::nothing) timeouts.activity = activity_of(client.arm, true);
  return timeouts;
}

Exchange exchange_of(const Client& client, const ChatRequest& request, const Reply& reply,
                     std::size_t log_offset) {
  return {client.phase, reply.transport, reply.error,  &reply,
          log_offset,   client.excused,  reply.status, &request};
}

Exchange exchange_of(const Client& client, const HttpResult& result, std::string_view error,
                     std::size_t log_offset) {
  return {client.phase, result.transport, error, nullptr, log_offset, client.excused, result.status};
}

// A refusal is the caller's to judge.
std::string error_in(const Fetched& fetched) {
  return fetched.result.status >= 500 ? failure_text(fetched) : fetched.result.error;
}

// A launch's first reply may include the loading of its model.
void note_prefill(Arm& arm, const Reply& reply) {
  if (!arm.has_replied || !reply.timings) return;
  const double seconds = std::min(reply.timings->prompt_ms / 1000, reply.total_s);
  if (seconds > arm.longest_prefill.seconds)
    arm.longest_prefill = {std::max(reply.timings->prompt_n, 1), seconds};
}

void note_media(Arm& arm, const Strings& kinds) {
  for (const auto& it : kinds) add_once(arm.health.media, it);
}

// Sides that are tested side by side go on meanwhile. A launch keeps its turn until it is recorded.
template <class Call>
auto waiting_for(const Client& client, Call call) {
  std::optional<Waiting> waiting;
  if (client.phase != Phase::connect) waiting.emplace();
  return call();
}

template <class Call>
auto reported_call(const Client& client, Call call) {
  wake(client.arm);
  for (int tries = 1;; ++tries) {
    const std::size_t log_offset = log_start(client);
    try {
      auto value = waiting_for(client, call);
      report_exchange(client.arm, {client.phase});
      return value;
    } catch (const ApiError& error) {
      report_exchange(client.arm, {client.phase, error.transport, error.what(), nullptr, log_offset,
                                   client.excused, error.status});
      const bool may_pass = client.phase != Phase::test_case && client.excused == Excused::nothing &&
                            is_server_error(error.transport, error.status);
      if (!may_pass || !client.arm.is_up() || tries == k_most_tries) throw;
    }
  }
}

// A server that lives on may answer no more than "Compute error."
std::string memory_hint(const Arm& arm, std::size_t log_offset) {
  const std::string log = read_log(arm.server->log(), log_offset);
  const std::string line = line_that_matters(log);
  const std::string memory = lacking_memory(line, log);
  return memory.empty() ? "" : fmt::format(" (it {}: {})", shortage_text(memory), line);
}

Reply send_chat(const Client& client, const ChatRequest& request, const Timeouts& timeouts) {
  wake(client.arm);
  if (!request.grammar.empty() || !request.tool_choice.empty() || !request.body.empty()) {
    if (const auto obstacle = obstacle_to(client.arm, request_body(client.arm.endpoint(), request)))
      return {.error = *obstacle};
  }
  // A model's first request is slow. One that counts on the prompt cache must find that as it was.
  if (client.arm.is_cold && client.phase == Phase::timed && !request.slot)
    Client{client.arm, Phase::warm_up}.chat({.messages = {{"user", "Hello"}}, .max_tokens = 2}, timeouts);
  for (int tries = 1;; ++tries) {
    const std::size_t log_offset = log_start(client);
    const double paused_before_s = paused_s();
    Reply reply =
        waiting_for(client, [&] { return chat(client.arm.endpoint(), request, patient(client, timeouts)); });
    const bool was_paused = paused_s() > paused_before_s;
    const bool is_spoilt = was_paused && (client.phase == Phase::timed || !reply.ok());
    if (is_spoilt && tries < k_most_tries && !interrupted() && !client.arm.server->death(0)) continue;
    if (reply.refused) reply.error += memory_hint(client.arm, log_offset);
    Exchange exchange = exchange_of(client, request, reply, log_offset);
    exchange.was_paused = was_paused;
    report_exchange(client.arm, exchange);
    return reply;
  }
}

}  // namespace

bool is_server_error(Transport transport, int status) {
  if (transport == Transport::interrupted || transport == Transport::abandoned) return false;
  return status < 400 || status >= 500 || status == 408 || status == 429;
}

bool has_broken(const HttpResult& result) {
  const bool is_answered =
      result.transport == Transport::complete && (result.status == 200 || result.status == 501);
  return !is_answered && is_server_error(result.transport, result.status);
}

void report_exchange(Arm& arm, const Exchange& exchange) {
  ++arm.exchanges[exchange.phase];
  arm.error_status = exchange.status >= 400 ? exchange.status : 0;
  if (exchange.transport != Transport::interrupted) arm.last_heard_s = now_s();
  arm.has_drafted |=
      exchange.reply != nullptr && exchange.reply->timings && exchange.reply->timings->draft_n > 0;
  const bool is_excused = exchange.excused == Excused::everything ||
                          (exchange.excused == Excused::silence && exchange.transport == Transport::silent);
  if (!exchange.error.empty() && !is_excused && exchange.excused != Excused::until_all_have_ended)
    diagnose(arm, exchange.transport, exchange.error, exchange.log_offset);
  if (!is_excused && arm.is_up()) watch_health(arm, exchange);
  if (exchange.reply == nullptr || !exchange.error.empty()) return;
  note_prefill(arm, *exchange.reply);
  arm.has_thought |= !exchange.reply->reasoning.empty() || is_still_reasoning(*exchange.reply);
  arm.has_replied = true;
  arm.is_cold = false;
}

void diagnose(Arm& arm, Transport transport, std::string_view error, std::size_t log_offset) {
  if (transport == Transport::interrupted) return arm.fail(Ending::interrupted, "");
  const bool lost_contact = transport == Transport::cut || transport == Transport::unreachable;
  if (notice_death(arm, lost_contact ? 2 : 0, log_offset)) return;
  if (arm.has_neighbour && lacks_memory(error))
    return arm.fail(Ending::crowded_out, fmt::format("answered {}", error),
                    {.lacked_memory = lacking_memory(error, "")});
  if (transport == Transport::silent) return arm.fail(Ending::hung, fmt::format("went quiet: {}", error));
  if (lost_contact && fetch(arm.endpoint(), {"/health", "", {10, 10}}, k_largest_body).result.transport ==
                          Transport::unreachable)
    arm.fail(Ending::died, fmt::format("stopped answering: {}", error), {.stopped_answering = true});
}

bool notice_death(Arm& arm, double limit_s, std::size_t log_offset) {
  const auto death = arm.server->death(limit_s, log_offset);
  if (!death) return false;
  const bool is_crowded_out = arm.has_neighbour && (was_killed(death->cause.exit.value_or(Exit())) ||
                                                    lacks_memory(read_log(arm.server->log(), log_offset)));
  arm.fail(is_crowded_out ? Ending::crowded_out : Ending::died, death->detail, death->cause);
  return true;
}

Reply Client::chat(const ChatRequest& request, int prompt_tokens) const {
  Timeouts timeouts{prefill_limit_s(arm, prompt_tokens), arm.limits.silence_s, "--prefill-timeout"};
  if (!request.stream)
    timeouts.first_s += arm.limits.silence_s + 10 * arm.pace.decode(request.max_tokens, prompt_tokens);
  return send_chat(*this, request, timeouts);
}

Reply Client::chat(const ChatRequest& request, const Timeouts& timeouts) const {
  return send_chat(*this, request, timeouts);
}

std::vector<Reply> Client::chat_at_once(const std::vector<ChatRequest>& requests,
                                        const Timeouts& timeouts) const {
  wake(arm);
  for (const ChatRequest& request : requests) {
    if (const auto obstacle = obstacle_to(arm, request_body(arm.endpoint(), request)))
      return std::vector(requests.size(), Reply{.error = *obstacle});
  }
  const std::size_t log_offset = log_start(*this);
  auto pending = mapped(requests, [&](const ChatRequest& it) {
    return std::async(std::launch::async, bracket::chat, arm.endpoint(), it, patient(*this, timeouts));
  });
  std::vector<Reply> replies(requests.size());
  std::ranges::transform(pending, replies.begin(), [](auto& it) { return it.get(); });
  for (std::size_t i = 0; i < replies.size(); ++i) {
    Exchange exchange = exchange_of(*this, requests[i], replies[i], log_offset);
    exchange.is_alone = false;
    report_exchange(arm, exchange);
  }
  return replies;
}

Fetched Client::fetch(const std::string& path, const std::string& body, double limit_s) const {
  wake(arm);
  if (const auto obstacle = obstacle_to(arm, body))
    return {{.transport = Transport::abandoned, .error = *obstacle}};
  const std::size_t log_offset = log_start(*this);
  const Timeouts timeouts{limit_s, arm.limits.silence_s,
                          arm.limits.prefill_s ? "--prefill-timeout" : "--timeout"};
  Fetched fetched = waiting_for(*this, [&] {
    return bracket::fetch(arm.endpoint(), {path, body, patient(*this, timeouts)}, k_largest_body);
  });
  const std::string error = error_in(fetched);
  Exchange exchange = exchange_of(*this, fetched.result, error, log_offset);
  const auto free_text = fetched.ok() ? read_free_text(path, body, fetched.body) : std::nullopt;
  if (free_text) {
    exchange.request = &free_text->request;
    exchange.reply = &free_text->reply;
    exchange.path = path;
  }
  report_exchange(arm, exchange);
  if (fetched.ok() && !completion_route(path).empty()) note_media(arm, media_in(body));
  arm.has_replied |= fetched.ok() && phase == Phase::test_case && !body.empty();
  return fetched;
}

std::vector<Fetched> Client::fetch_at_once(const std::vector<HttpRequest>& requests) const {
  constexpr double k_apart_s = 0.002;
  const std::size_t log_offset = log_start(*this);
  auto replies = waiting_for(*this, [&] {
    std::vector<std::future<Fetched>> pending;
    for (const HttpRequest& it : requests) {
      if (!pending.empty()) pause_for(k_apart_s);
      pending.push_back(std::async(&it == &requests.back() ? std::launch::deferred : std::launch::async,
                                   [&] { return bracket::fetch(arm.endpoint(), it, k_largest_body); }));
    }
    std::vector<Fetched> fetched(pending.size());
    // The last is sent from this thread, and must not wait for the others.
    for (std::size_t i = pending.size(); i-- > 0;) fetched[i] = pending[i].get();
    return fetched;
  });
  for (const Fetched& it : replies)
    report_exchange(arm, exchange_of(*this, it.result, error_in(it), log_offset));
  return replies;
}

HttpResult Client::send(HttpRequest request, const BodyReader& reader) const {
  wake(arm);
  const std::size_t log_offset = log_start(*this);
  request.timeouts = patient(*this, request.timeouts);
  const Strings media = media_in(request.body);
  HttpResult result = send_http(arm.endpoint(), std::move(request), reader);
  const std::string error = result.status >= 500 ? fmt::format("HTTP {}", result.status) : result.error;
  report_exchange(arm, exchange_of(*this, result, error, log_offset));
  if (error.empty() && result.status == 200) note_media(arm, media);
  arm.has_replied |= error.empty() && result.status == 200;
  return result;
}

bool Client::abandon(const std::vector<AbandonedRequest>& requests) const {
  wake(arm);
  const std::size_t log_offset = log_start(*this);
  auto pending = mapped(requests, [&](const AbandonedRequest& it) {
    return std::async(std::launch::async, [&] {
      pause_for(it.sent_s);
      // Nothing counts as progress, so the time limit is what hangs up.
      const double open_s = it.closed_s - it.sent_s;
      return send_http(arm.endpoint(),
                       {k_chat_path, request_body(arm.endpoint(), it.request), {open_s, open_s}},
                       [](int /*status*/, std::string_view /*piece*/, double /*at_s*/) {
                         return ReadResult::nothing_new;
                       });
    });
  });
  bool were_open = true;
  for (auto& it : pending) {
    const HttpResult result = it.get();
    were_open &= result.transport == Transport::silent;
    report_exchange(
        arm, {phase, result.transport, result.error, nullptr, log_offset, Excused::silence, result.status});
  }
  return were_open;
}

Fetched Client::post(const std::string& path, Json body, double limit_s) const {
  return fetch(path, body_for(arm, std::move(body)), limit_s);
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

void wake(Arm& arm) {
  constexpr double k_shortest_idle_s = 0.5;  // --sleep-idle-seconds counts whole ones
  constexpr double k_shortest_load_s = 0.1;
  const double start_s = now_s();
  const bool may_sleep = arm.side->url && arm.props.context > 0 && arm.has_replied && arm.is_up();
  if (!may_sleep || (!arm.takes_turns && start_s < arm.last_heard_s + k_shortest_idle_s)) return;
  const Timeouts loading{arm.limits.load_s, arm.limits.load_s};
  const HttpResult result =
      fetch(arm.endpoint(), {"/tokenize", body_for(arm, {{"content", "a"}}), loading}, k_largest_body).result;
  arm.is_cold |= now_s() > start_s + k_shortest_load_s;
  // An unloaded model is no fault of the build. What is wrong with it shows in the request that follows.
  report_exchange(
      arm, {Phase::connect, result.transport, result.error, nullptr, 0, Excused::everything, result.status});
}

std::string body_for(const Arm& arm, Json body) {
  if (!arm.endpoint().model.empty()) body["model"] = arm.endpoint().model;
  return to_text(body);
}

std::function<Activity(bool has_begun)> activity_of(const Arm& arm, bool trusts_log) {
  return [&arm, trusts_log](bool has_begun) {
    if (arm.limits.prefill_s && !has_begun) return Activity::none;
    return watch_activity(*arm.server, trusts_log ? arm.limits.silence_s / 2 : 0);
  };
}

double prefill_limit_s(const Arm& arm, int prompt_tokens) {
  const Limits& limits = arm.limits;
  if (limits.prefill_s) return *limits.prefill_s;
  // With no pace yet this may be a first request, which can page in the whole model.
  if (arm.pace.prefill_s == 0) return with_loading(arm, std::max(5 * limits.silence_s, 15.0));
  // Attention slows a long prompt by more than short probes can show.
  const double linear_s = arm.pace.prefill_s * prompt_tokens;
  // The host may be busier than in preflight. This is not scaled up, since much of it can be a fixed cost.
  const Prefill& longest = arm.longest_prefill;
  const double seen_s = longest.seconds * std::min(prompt_tokens, longest.tokens) / longest.tokens;
  return quick_call_limit_s(arm) +
         10 * std::max({arm.pace.prefill(prompt_tokens), linear_s * (1 + prompt_tokens / 16384.0), seen_s});
}

double quick_call_limit_s(const Arm& arm, std::size_t bytes) {
  return with_loading(arm, std::max(arm.limits.silence_s, 10.0)) + static_cast<double>(bytes) / 2000;
}

}  // namespace bracket
