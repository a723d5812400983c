#include "llama/client/reply.hpp"

#include "base/json.hpp"
#include "base/masking.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_base_reply_bytes = 16U << 20U;
constexpr std::size_t k_bytes_per_token = 1024;
constexpr std::size_t k_longest_message = 400;
constexpr std::size_t k_deepest_draft = 256;
constexpr std::size_t k_most_calls = 1000;

std::optional<Timings> read_timings(const Json& timings) {
  const auto prompt_n = count_at(timings, "prompt_n");
  const auto prompt_ms = number_at(timings, "prompt_ms");
  const auto predicted_n = count_at(timings, "predicted_n");
  const auto predicted_ms = number_at(timings, "predicted_ms");
  if (!prompt_n || !prompt_ms || !predicted_n || !predicted_ms) return std::nullopt;
  std::vector<int> by_depth;
  for (const auto& entry : member(timings, "draft_by_depth")) {
    const auto depth = static_cast<std::size_t>(count_at(entry, "depth").value_or(0));
    if (depth == 0 || depth > k_deepest_draft) continue;
    by_depth.resize(std::max(by_depth.size(), depth));
    by_depth[depth - 1] = count_at(entry, "draft_n_accepted").value_or(0);
  }
  return Timings{*prompt_n,
                 *prompt_ms,
                 *predicted_n,
                 *predicted_ms,
                 count_at(timings, "cache_n"),
                 count_at(timings, "draft_n").value_or(0),
                 count_at(timings, "draft_n_accepted").value_or(0),
                 by_depth};
}

// A stream's pieces are joined by index, as the OpenAI SDKs do it.
void read_call(const Json& piece, bool is_delta, Reply& reply) {
  const auto fault = [&](std::string what) {
    if (reply.framing_fault.empty()) reply.framing_fault = std::move(what);
  };
  const auto given = is_delta ? count_at(piece, "index") : static_cast<int>(reply.calls.size());
  if (!given) return fault("a piece with no index");
  const auto index = static_cast<std::size_t>(*given);
  if (index > reply.calls.size() || index >= k_most_calls)
    return fault(fmt::format("index {} after {}", index, counted(std::ssize(reply.calls), "call")));
  if (index == reply.calls.size()) {
    reply.calls.emplace_back();
    if (string_at(piece, "type") != "function")
      fault(fmt::format("the type {}", shorten(to_text(member(piece, "type")), 40)));
  }
  ToolCall& call = reply.calls[index];
  const std::string id = string_at(piece, "id");
  if (!id.empty() && !call.id.empty() && id != call.id) fault(fmt::format("two calls at index {}", index));
  if (!id.empty()) call.id = id;
  const Json& function = member(piece, "function");
  call.name += string_at(function, "name");
  call.arguments += string_at(function, "arguments");
  const Json& arguments = member(function, "arguments");
  if (!arguments.is_string() && !arguments.is_null() && reply.non_string_arguments.empty())
    reply.non_string_arguments = to_text(arguments);
}

// True when the message, or its delta, carried output of the model.
bool read_message(const Json& message, bool is_delta, Reply& reply) {
  bool has_call = false;
  for (const auto& piece : member(message, "tool_calls")) {
    read_call(piece, is_delta, reply);
    const Json& function = member(piece, "function");
    has_call |= !string_at(function, "name").empty() || !string_at(function, "arguments").empty();
  }
  const std::string content = string_at(message, "content");
  std::string reasoning = string_at(message, "reasoning_content");
  if (reasoning.empty()) reasoning = string_at(message, "reasoning");
  reply.content += content;
  reply.reasoning += reasoning;
  return !content.empty() || !reasoning.empty() || has_call;
}

void note_token(Reply& reply, double at_s) {
  if (reply.first_token_s) reply.longest_gap_s = std::max(reply.longest_gap_s, at_s - reply.last_token_s);
  if (!reply.first_token_s) reply.first_token_s = at_s;
  reply.last_token_s = at_s;
  ++reply.token_events;
}

void read_usage(const Json& usage, Reply& reply) {
  if (const auto tokens = count_at(member(usage, "completion_tokens_details"), "reasoning_tokens"))
    reply.reasoning_tokens = *tokens;
  if (const auto tokens = count_at(usage, "prompt_tokens")) reply.prompt_tokens = tokens;
  if (const auto tokens = count_at(usage, "completion_tokens")) reply.completion_tokens = tokens;
  if (const auto tokens = count_at(member(usage, "prompt_tokens_details"), "cached_tokens"))
    reply.cached_tokens = tokens;
}

void read_progress(const Json& progress, Reply& reply) {
  const auto processed = count_at(progress, "processed");
  const auto ms = number_at(progress, "time_ms");
  const PrefillStep last = reply.progress.empty() ? PrefillStep() : reply.progress.back();
  if (processed > last.tokens && ms >= last.ms) reply.progress.push_back({*processed, *ms});
}

// It stands for itself in a JSON string.
bool is_plain_letter(char letter) {
  return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
}

void refuse(Reply& reply, std::string message) {
  if (!reply.ok()) return;
  reply.error = std::move(message);
  reply.refused = true;
}

void read_object(std::string_view text, bool is_delta, double at_s, Reply& reply) {
  const auto object = parse_json(text);
  if (!object || !object->is_object()) {
    if (reply.ok())
      reply.error =
          fmt::format("the server sent something that is not a JSON object: {}", shorten(text, 100));
    return;
  }
  if (!member(*object, "error").is_null()) return refuse(reply, "error inside a 200: " + error_message(text));
  if (auto timings = read_timings(member(*object, "timings"))) reply.timings = timings;
  read_usage(member(*object, "usage"), reply);
  read_progress(member(*object, "prompt_progress"), reply);

  const Json& choices = member(*object, "choices");
  if (!choices.is_array() || choices.empty()) return;
  if (auto reason = string_at(choices[0], "finish_reason"); !reason.empty())
    reply.finish_reason = std::move(reason);
  for (const auto& token : member(member(choices[0], "logprobs"), "content")) {
    if (const auto id = count_at(token, "id")) reply.token_ids.push_back(*id);
  }
  if (read_message(member(choices[0], is_delta ? "delta" : "message"), is_delta, reply) ||
      !string_at(choices[0], "text").empty())
    note_token(reply, at_s);
}

}  // namespace

// A quote inside a string is escaped, so no text of the model can look like one of these keys.
bool is_plain_token(std::string_view event) {
  if (!event.starts_with('{') || !event.ends_with('}')) return false;
  bool has_text = false;
  for (auto colon = event.find(':'); colon != std::string_view::npos; colon = event.find(':', colon + 1)) {
    std::string_view key = event.substr(0, colon);
    const std::string_view value = event.substr(colon + 1);
    if (key.ends_with(' ')) key = trim(key);
    if (!key.ends_with('"') || value.starts_with("null")) continue;
    if (key.ends_with(R"("usage")") || key.ends_with(R"("timings")") || key.ends_with(R"("error")") ||
        key.ends_with(R"("finish_reason")"))
      return false;
    if (key.ends_with(R"("delta":{"content")") || key.ends_with(R"("delta":{"reasoning_content")"))
      has_text = value.size() > 1 && value[0] == '"' && value[1] != '"';
  }
  return has_text;
}

bool is_still_reasoning(const Reply& reply) {
  const std::string_view content = trim(reply.content);
  return content.empty() ? !reply.reasoning.empty()
                         : content.starts_with("<think>") && !contains(content, "</think>");
}

std::string error_message(std::string_view body) {
  const Json object = parse_json(body).value_or(Json());
  for (const auto& message : {string_at(member(object, "error"), "message"), string_at(object, "error"),
                              string_at(object, "message")}) {
    if (!message.empty()) return shorten(masked_output(message), k_longest_message);
  }
  return shorten(masked_output(trim(body)), k_longest_message);
}

ReplyReader::ReplyReader(bool streamed, int max_tokens, ReplyDetail wanted)
    : m_streamed(streamed),
      m_wanted(wanted),
      m_most_bytes(k_base_reply_bytes + k_bytes_per_token * static_cast<std::size_t>(max_tokens)),
      m_most_events(1000 + 4 * static_cast<std::size_t>(max_tokens)) {}

ReadResult ReplyReader::feed(int status, std::string_view piece, double at_s) {
  if (m_bytes == 0 && (status != 200 || piece.starts_with('{'))) m_streamed = false;
  if ((m_bytes += piece.size()) > m_most_bytes) {
    m_reply.error = fmt::format("the reply is over the limit of {} MiB", m_most_bytes >> 20U);
    return ReadResult::too_large;
  }
  if (!m_streamed) {
    m_body += piece;
    return ReadResult::nothing_new;
  }
  const int tokens_before = m_reply.token_events;
  if (!m_parser.feed(piece, [&](const SseEvent& event) { read_event(event, at_s); })) {
    m_reply.error = fmt::format("one event is over the limit of {} MiB", k_largest_event >> 20U);
    return ReadResult::too_large;
  }
  if (m_done) return ReadResult::enough;
  if (m_events > m_most_events + m_reply.progress.size()) {
    m_reply.error = fmt::format("the stream ran on past the limit of {} events", m_most_events);
    return ReadResult::too_large;
  }
  return m_reply.token_events > tokens_before ? ReadResult::progress : ReadResult::nothing_new;
}

void ReplyReader::read_event(const SseEvent& event, double at_s) {
  if (m_done || trim(event.data).empty()) return;
  ++m_events;
  if (event.is_error) {
    refuse(m_reply, "error inside a 200: " + error_message(event.data));
  } else if (trim(event.data) == "[DONE]") {
    m_done = true;
  } else if (m_wanted == ReplyDetail::times_and_counts && is_plain_token(event.data)) {
    note_token(m_reply, at_s);
  } else if (!read_like_last(event.data, at_s)) {
    read_whole(event.data, at_s);
  }
}

// Most events differ from the one before only in a few plain letters, and need no parser.
bool ReplyReader::read_like_last(std::string_view event, double at_s) {
  const std::size_t around = m_before_text.size() + m_after_text.size();
  if (around == 0 || event.size() <= around || !event.starts_with(m_before_text) ||
      !event.ends_with(m_after_text))
    return false;
  const std::string_view text = event.substr(m_before_text.size(), event.size() - around);
  if (!std::ranges::all_of(text, is_plain_letter)) return false;
  (m_text_is_reasoning ? m_reply.reasoning : m_reply.content) += text;
  note_token(m_reply, at_s);
  return true;
}

void ReplyReader::read_whole(std::string_view event, double at_s) {
  const std::size_t content = m_reply.content.size();
  const std::size_t reasoning = m_reply.reasoning.size();
  read_object(event, true, at_s, m_reply);
  m_before_text.clear();
  m_after_text.clear();
  m_text_is_reasoning = m_reply.reasoning.size() > reasoning;
  const std::string key =
      fmt::format(R"("delta":{{"{}":")", m_text_is_reasoning ? "reasoning_content" : "content");
  const std::string text =
      m_text_is_reasoning ? m_reply.reasoning.substr(reasoning) : m_reply.content.substr(content);
  const auto at = event.find(key + text + "\"}");
  if (at == std::string_view::npos || !m_reply.ok() || !is_plain_token(event) ||
      contains(event, R"("logprobs":{)"))
    return;
  m_before_text = event.substr(0, at + key.size());
  m_after_text = event.substr(at + key.size() + text.size());
}

std::string ReplyReader::missing_part() const {
  if (m_reply.finish_reason.empty()) return "the reply ended early, with no finish_reason";
  // Not every OpenAI-compatible server sends it.
  if (m_streamed && !m_done && m_wanted == ReplyDetail::everything)
    return "the stream ended early, with no [DONE]";
  return "";
}

Reply ReplyReader::finish(const HttpResult& result) {
  m_reply.transport = result.transport;
  m_reply.status = result.status;
  m_reply.total_s = result.seconds;
  m_reply.was_streamed = m_streamed;
  if (result.transport != Transport::complete) {
    if (m_reply.ok()) m_reply.error = result.error;
  } else if (result.status != 200) {
    refuse(m_reply, fmt::format("HTTP {}: {}", result.status, error_message(m_body)));
  } else if (m_streamed) {
    m_parser.finish([&](const SseEvent& event) { read_event(event, result.seconds); });
  } else {
    read_object(m_body, false, result.seconds, m_reply);
  }
  if (m_reply.ok()) m_reply.error = missing_part();
  return std::move(m_reply);
}

std::string failure_text(const Fetched& fetched) {
  const HttpResult& result = fetched.result;
  return result.error.empty() ? fmt::format("HTTP {}: {}", result.status, error_message(fetched.body))
                              : result.error;
}

}  // namespace bracket
