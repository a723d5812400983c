#include "harness/health/watch.hpp"

#include "llama/client/request_body.hpp"
#include "llama/requests/prose.hpp"
#include "llama/requests/repetition.hpp"
#include "llama/requests/text_flaws.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_incidents = 1000;
constexpr std::size_t k_quoted = 60;
constexpr int k_probe_tokens = 48;
// A template's own tokens, such as those around reasoning, are counted but not sent.
constexpr int k_unsent_tokens = 8;
constexpr double k_least_hidden_ms = 150;

std::string text_of(const Reply& reply) {
  return reply.reasoning + reply.content;
}

std::string ending_of(std::string_view text) {
  const std::size_t start = utf8_floor(text, text.size() - std::min(text.size(), k_quoted));
  return fmt::format("\"{}{}\"", start > 0 ? "..." : "", text.substr(start));
}

void note_flaw(Arm& arm, Flaw flaw, std::string detail, const Exchange& exchange) {
  const ChatRequest* request = exchange.request;
  const bool is_of_text = flaw != Flaw::errors && flaw != Flaw::timed_errors && flaw != Flaw::hidden_time;
  if (arm.health.incidents.size() < k_most_incidents)
    arm.health.incidents.push_back({flaw,
                                    arm.check,
                                    arm.case_name,
                                    std::move(detail),
                                    {},
                                    is_of_text && request != nullptr && request->ignore_eos});
  if (request != nullptr && flaw != Flaw::errors && !arm.first_flawed.contains(flaw))
    arm.first_flawed[flaw] = {std::string(exchange.path),
                              {request_body(arm.endpoint(), *request), text_of(*exchange.reply)}};
}

int slack_of(int counted) {
  return k_unsent_tokens + counted / 10;
}

std::optional<int> count_tokens(Arm& arm, const std::string& text) {
  try {
    return static_cast<int>(Client{arm, Phase::sizing, Excused::everything}.tokenize(text, false).size());
  } catch (const ApiError&) {
    return std::nullopt;
  }
}

// Events may be joined on their way, so only the server's tokenizer can tell. Under load that would disturb
// the other streams, and there a token is taken to have two bytes at least.
int tokens_in(Arm& arm, const Exchange& exchange, const std::string& text) {
  const int guess = std::max(exchange.reply->token_events, static_cast<int>(text.size() / 2));
  return exchange.excused == Excused::until_all_have_ended ? guess : count_tokens(arm, text).value_or(guess);
}

void compare_with_count(Arm& arm, const Exchange& exchange, const std::string& text) {
  const Reply& reply = *exchange.reply;
  const int counted = reply.timings ? reply.timings->predicted_n : reply.completion_tokens.value_or(0);
  if (counted == 0 || !reply.calls.empty() || !exchange.request->tools.empty() || reply.reasoning_tokens > 0)
    return;
  const int slack = slack_of(counted);
  const int seen =
      reply.was_streamed ? reply.token_events : std::min(static_cast<int>(text.size() / 3), counted);
  if (std::abs(seen - counted) <= slack) return;
  const int held = tokens_in(arm, exchange, text);
  if (seen < counted ? held >= counted - slack : held <= counted + slack) return;
  note_flaw(arm, seen < counted ? Flaw::lost_text : Flaw::extra_text,
            fmt::format("the server counted {} tokens, and the text holds about {}", counted, held),
            exchange);
}

void read_text(Arm& arm, const Exchange& exchange) {
  const std::string text = text_of(*exchange.reply);
  const auto note = [&](Flaw flaw, const std::string& detail) { note_flaw(arm, flaw, detail, exchange); };
  ++arm.health.texts;
  compare_with_count(arm, exchange, text);
  if (is_stuck(text))
    note(Flaw::repeated_token, ending_of(text));
  else if (is_gibberish(text))
    note(Flaw::garbled_text, ending_of(text));
  else if (is_looping(text))
    note(Flaw::loop, ending_of(text));
  if (const std::string marker = leaked_marker(text); !marker.empty()) note(Flaw::leaked_marker, marker);
}

void compare_clocks(Arm& arm, const Exchange& exchange) {
  const Reply& reply = *exchange.reply;
  const double servers_ms = reply.timings->prompt_ms + reply.timings->predicted_ms;
  const double ours_ms = 1000 * reply.total_s;
  ++arm.health.clocked;
  if (ours_ms - servers_ms > k_least_hidden_ms + servers_ms / 4)
    note_flaw(arm, Flaw::hidden_time,
              fmt::format("{:.0f} ms by our clock, and {:.0f} ms by the server's", ours_ms, servers_ms),
              exchange);
}

// A stream may hold back what could be the start of a marker or of a character.
std::string comparable(const Reply& reply) {
  std::string text = replace_all(replace_all(text_of(reply), "<think>", ""), "</think>", "");
  text = replace_all(text, "\uFFFD", "");
  const auto last = text.find_last_of("<[");
  if (last != std::string::npos && text.size() - last < 16) text.resize(last);
  const std::size_t seam = std::min(reply.reasoning.size(), text.size());
  if (seam > 0) std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
  return std::string(trim(text));
}

}  // namespace

void watch_health(Arm& arm, const Exchange& exchange) {
  if (exchange.phase != Phase::traffic) {
    const bool is_timed = exchange.phase == Phase::timed;
    ++(is_timed ? arm.health.timed_requests : arm.health.requests);
    if (!exchange.error.empty() && is_server_error(exchange.transport, exchange.status))
      note_flaw(arm, is_timed ? Flaw::timed_errors : Flaw::errors, shorten(exchange.error, 200), exchange);
  }
  // The scripted model says what we choose, so its text says nothing of the server.
  if (!exchange.error.empty() || exchange.request == nullptr || (arm.is_tiny && !arm.is_stand_in)) return;
  read_text(arm, exchange);
  // A first request may wait for the model to load, and one of many for a slot.
  if (exchange.reply->timings && arm.has_replied && exchange.is_alone && !exchange.was_paused)
    compare_clocks(arm, exchange);
}

bool has_lost_text(Arm& arm, const std::string& text, int counted) {
  const int least = counted - slack_of(counted);
  return least > 0 && count_tokens(arm, text).value_or(least) < least;
}

void excuse_last_error(Arm& arm) {
  auto& incidents = arm.health.incidents;
  if (!incidents.empty() && incidents.back().flaw == Flaw::errors && incidents.back().name == arm.case_name)
    incidents.pop_back();
}

SavedExchange probe_streaming(Arm& arm, Phase phase, int number, bool is_brief) {
  ChatRequest request{.messages = {{"user", plain_question(number)}},
                      .max_tokens = is_brief ? k_probe_tokens / 3 : k_probe_tokens,
                      .greedy = true};
  const auto ask = [&](bool stream) {
    request.stream = stream;
    return arm.is_up() ? Client{arm, phase}.chat(request, 100) : Reply{.error = arm.detail};
  };
  const Reply whole = ask(false);
  const Reply streamed = ask(true);
  if (!whole.ok() || !streamed.ok()) return {};
  ++arm.health.stream_probes;
  // Even greedy text can vary, as with drafting, so each way must also agree with itself.
  if (comparable(whole) != comparable(streamed) && text_of(ask(false)) == text_of(whole) &&
      text_of(ask(true)) == text_of(streamed)) {
    const std::string a = text_of(streamed);
    const std::string b = text_of(whole);
    const auto same = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
    const std::size_t from = utf8_floor(a, same - std::min<std::size_t>(same, 20));
    note_flaw(arm, Flaw::stream_differs,
              fmt::format(R"(the stream has "{}" where the unstreamed reply has "{}")",
                          shorten(a.substr(from), k_quoted), shorten(b.substr(from), k_quoted)),
              {.reply = &streamed, .request = &request});
  }
  return {request_body(arm.endpoint(), request), text_of(streamed)};
}

}  // namespace bracket
