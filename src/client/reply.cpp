#include "client/reply.hpp"

#include <fmt/core.h>

#include "util/json.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_base_reply_bytes = 16U << 20U;
constexpr std::size_t k_bytes_per_token = 1024;
constexpr std::size_t k_longest_message = 400;

std::optional<Timings> read_timings(const Json& timings) {
  const auto prompt_n = count_at(timings, "prompt_n");
  const auto prompt_ms = number_at(timings, "prompt_ms");
  const auto predicted_n = count_at(timings, "predicted_n");
  const auto predicted_ms = number_at(timings, "predicted_ms");
  if (!prompt_n || !prompt_ms || !predicted_n || !predicted_ms) return std::nullopt;
  return Timings{*prompt_n,
                 *prompt_ms,
                 *predicted_n,
                 *predicted_ms,
                 count_at(timings, "cache_n"),
                 count_at(timings, "draft_n").value_or(0),
                 count_at(timings, "draft_n_accepted").value_or(0)};
}

// True when the message, or its delta, carried output of the model.
bool read_message(const Json& message, Reply& reply) {
  const std::string content = string_at(message, "content");
  std::string reasoning = string_at(message, "reasoning_content");
  if (reasoning.empty()) reasoning = string_at(message, "reasoning");
  reply.content += content;
  reply.reasoning += reasoning;
  return !content.empty() || !reasoning.empty();
}

void refuse(Reply& reply, std::string message) {
  if (!reply.ok()) return;
  reply.error = std::move(message);
  reply.refused = true;
}

void read_object(std::string_view text, const char* message_key, double at_s, Reply& reply) {
  const auto object = parse_json(text);
  if (!object || !object->is_object()) {
    if (reply.ok())
      reply.error =
          fmt::format("the server sent something that is not a JSON object: {}", shorten(text, 100));
    return;
  }
  if (!member(*object, "error").is_null()) return refuse(reply, "error inside a 200: " + error_message(text));
  if (auto timings = read_timings(member(*object, "timings"))) reply.timings = timings;
  if (const auto tokens = count_at(member(*object, "usage"), "prompt_tokens")) reply.prompt_tokens = tokens;

  const Json& choices = member(*object, "choices");
  if (!choices.is_array() || choices.empty()) return;
  if (auto reason = string_at(choices[0], "finish_reason"); !reason.empty())
    reply.finish_reason = std::move(reason);
  if (read_message(member(choices[0], message_key), reply)) {
    if (!reply.first_token_s) reply.first_token_s = at_s;
    reply.last_token_s = at_s;
  }
}

}  // namespace

std::string error_message(std::string_view body) {
  const Json object = parse_json(body).value_or(Json());
  for (const auto& message : {string_at(member(object, "error"), "message"), string_at(object, "error"),
                              string_at(object, "message")}) {
    if (!message.empty()) return shorten(message, k_longest_message);
  }
  return shorten(trim(body), k_longest_message);
}

ReplyReader::ReplyReader(bool streamed, int max_tokens)
    : m_streamed(streamed),
      m_most_bytes(k_base_reply_bytes + k_bytes_per_token * static_cast<std::size_t>(max_tokens)),
      m_most_events(1000 + 4 * static_cast<std::size_t>(max_tokens)) {}

Intake ReplyReader::feed(int status, std::string_view piece, double at_s) {
  if (m_bytes == 0 && (status != 200 || piece.starts_with('{'))) m_streamed = false;
  if ((m_bytes += piece.size()) > m_most_bytes) {
    m_reply.error = fmt::format("the reply is over the limit of {} MiB", m_most_bytes >> 20U);
    return Intake::too_large;
  }
  if (!m_streamed) {
    m_body += piece;
    return Intake::nothing_new;
  }
  const std::size_t events_before = m_events;
  if (!m_parser.feed(piece, [&](const SseEvent& event) { read_event(event, at_s); })) {
    m_reply.error = fmt::format("one event is over the limit of {} MiB", k_largest_event >> 20U);
    return Intake::too_large;
  }
  if (m_done) return Intake::enough;
  if (m_events > m_most_events) {
    m_reply.error = fmt::format("the stream ran on past the limit of {} events", m_most_events);
    return Intake::too_large;
  }
  return m_events > events_before && m_reply.first_token_s ? Intake::progress : Intake::nothing_new;
}

void ReplyReader::read_event(const SseEvent& event, double at_s) {
  if (m_done || trim(event.data).empty()) return;
  ++m_events;
  if (event.is_error) {
    refuse(m_reply, "error inside a 200: " + error_message(event.data));
  } else if (trim(event.data) == "[DONE]") {
    m_done = true;
  } else {
    read_object(event.data, "delta", at_s, m_reply);
  }
}

std::string ReplyReader::missing_part() const {
  if (m_reply.finish_reason.empty()) return "the reply ended early, with no finish_reason";
  if (m_streamed && !m_done) return "the stream ended early, with no [DONE]";
  return "";
}

Reply ReplyReader::finish(const Exchange& exchange) {
  m_reply.transport = exchange.transport;
  m_reply.status = exchange.status;
  m_reply.total_s = exchange.seconds;
  if (exchange.transport != Transport::complete) {
    if (m_reply.ok()) m_reply.error = exchange.error;
  } else if (exchange.status != 200) {
    refuse(m_reply, fmt::format("HTTP {}: {}", exchange.status, error_message(m_body)));
  } else if (m_streamed) {
    m_parser.finish([&](const SseEvent& event) { read_event(event, exchange.seconds); });
  } else {
    read_object(m_body, "message", exchange.seconds, m_reply);
  }
  if (m_reply.ok()) m_reply.error = missing_part();
  return std::move(m_reply);
}

}  // namespace bracket
