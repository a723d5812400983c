#include "harness/wire/reply.hpp"

#include "base/json.hpp"
#include "base/lists.hpp"
#include "harness/wire/shape.hpp"
#include "llama/client/reply.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_calls = 1000;

// Anthropic's count of input leaves out what came from the cache, and OpenAI's includes it.
void read_usage(WireReply& reply, const Json& usage) {
  int sum = 0;
  for (const char* key :
       {"prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"}) {
    if (const auto count = count_at(usage, key)) reply.prompt_tokens = sum += std::min(*count, 1 << 28);
  }
  for (const auto count : {count_at(usage, "cache_read_input_tokens"),
                           count_at(member(usage, "prompt_tokens_details"), "cached_tokens"),
                           count_at(member(usage, "input_tokens_details"), "cached_tokens")})
    reply.cached_tokens = count ? count : reply.cached_tokens;
  reply.tokens =
      std::max({reply.tokens, count_at(usage, "completion_tokens"), count_at(usage, "output_tokens")});
}

void read_server_timings(WireReply& reply, const Json& json) {
  const Json& timings = member(json, "timings");
  const auto read = count_at(timings, "prompt_n");
  if (!read) return;
  const auto cached = count_at(timings, "cache_n");
  if (!reply.prompt_tokens) reply.prompt_tokens = count_at(json, "tokens_evaluated");
  if (cached) reply.prompt_tokens = std::min(*read, 1 << 28) + std::min(*cached, 1 << 28);
  if (reply.prompt_tokens) reply.cached_tokens = std::max(*reply.prompt_tokens - *read, 0);
  reply.tokens = std::max(reply.tokens, count_at(timings, "predicted_n"));
  reply.decode_ms = number_at(timings, "predicted_ms");
}

void read_ending(WireReply& reply, const Json& json) {
  const std::string status = string_at(json, "status");
  for (const auto& why : {string_at(first_choice(json), "finish_reason"), string_at(json, "stop_reason"),
                          string_at(member(json, "delta"), "stop_reason"), string_at(json, "stop_type"),
                          is_one_of(status, {"completed", "incomplete"}) ? status : ""}) {
    if (!is_one_of(why, {"", "none"})) reply.ending = why;
  }
}

// A server may send as JSON what should be a string of it.
std::string arguments_text(const Json& arguments) {
  return arguments.is_null() ? "" : arguments.is_string() ? arguments.get<std::string>() : to_text(arguments);
}

void read_chat_calls(WireReply& reply, const Json& calls) {
  for (const auto& call : calls) {
    const auto index = static_cast<std::size_t>(count_at(call, "index").value_or(std::ssize(reply.calls)));
    if (index >= k_most_calls) return;
    reply.calls.resize(std::max(reply.calls.size(), index + 1));
    reply.calls[index].id += string_at(call, "id");
    reply.calls[index].name += string_at(member(call, "function"), "name");
    reply.calls[index].arguments += arguments_text(member(member(call, "function"), "arguments"));
  }
}

void add_to_last_call(WireReply& reply, const std::string& arguments) {
  if (arguments.empty()) return;
  if (reply.calls.empty()) reply.calls.emplace_back();
  reply.calls.back().arguments += arguments;
}

// A part of Anthropic's content, or an item of a response. One that only opens a part of a stream has an
// empty object where its arguments will be.
void read_block(WireReply& reply, const Json& block, bool only_opens) {
  const std::string type = string_at(block, "type");
  (type == "reasoning_text" ? reply.reasoning : reply.content) += string_at(block, "text");
  reply.reasoning += string_at(block, "thinking");
  if (is_one_of(type, {"tool_use", "function_call"}) && reply.calls.size() < k_most_calls)
    reply.calls.push_back({string_at(block, "call_id") + string_at(block, "id"), string_at(block, "name")});
  add_to_last_call(reply, string_at(block, "partial_json"));
  if (only_opens) return;
  add_to_last_call(reply, arguments_text(member(block, type == "tool_use" ? "input" : "arguments")));
  for (const auto& part : member(block, "content")) {
    if (part.is_object()) read_block(reply, part, false);
  }
}

void read_words(WireReply& reply, const Json& json) {
  const Json& choice = first_choice(json);
  // /apply-template has only a prompt to show.
  reply.content += string_at(choice, "text") +
                   string_at(json, json.size() == 1 && json.contains("prompt") ? "prompt" : "content");
  for (const Json* message : {&member(choice, "message"), &member(choice, "delta")}) {
    reply.content += string_at(*message, "content");
    reply.reasoning += string_at(*message, "reasoning_content");
    read_chat_calls(reply, member(*message, "tool_calls"));
  }
  for (const char* list : {"content", "output"}) {
    for (const auto& block : member(json, list)) read_block(reply, block, false);
  }
  const std::string type = string_at(json, "type");
  if (type == "content_block_start") read_block(reply, member(json, "content_block"), true);
  if (type == "response.output_item.added") read_block(reply, member(json, "item"), true);
  if (type == "content_block_delta") read_block(reply, member(json, "delta"), false);
  if (contains(type, "function_call"))
    add_to_last_call(reply, string_at(json, "delta"));
  else
    (contains(type, "reasoning") ? reply.reasoning : reply.content) += string_at(json, "delta");
}

void read_document(WireReply& reply, const Json& json) {
  read_words(reply, json);
  for (const Json* part : {&json, &member(json, "message"), &member(json, "response")}) {
    read_usage(reply, member(*part, "usage"));
    read_server_timings(reply, *part);
    read_ending(reply, *part);
  }
}

}  // namespace

class WireReader::Parts {
 public:
  Parts(int status, WireDetail detail) : m_wants_shape(detail == WireDetail::with_shape) {
    m_reply.shape.status = status;
  }

  bool feed(std::string_view piece) {
    const std::size_t before = said();
    if (m_is_stream) {
      read_events(piece);
    } else {
      m_body += piece;
      m_is_stream = m_reply.shape.status == 200 && is_event_stream(m_body);
      if (m_is_stream) read_events(std::exchange(m_body, ""));
    }
    return said() > before;
  }

  WireReply finish() {
    m_is_stream ? m_events.finish([&](const SseEvent& it) { read_event(it); }) : read_body();
    m_shape.write_to(m_reply.shape);
    m_reply.shape.text = shorten(m_reply.reasoning + m_reply.content + m_reply.arguments(), 2000);
    return std::move(m_reply);
  }

 private:
  std::size_t said() const {
    std::size_t size = m_reply.content.size() + m_reply.reasoning.size();
    for (const ToolCall& call : m_reply.calls) size += 1 + call.arguments.size();
    return size;
  }

  void read_events(std::string_view bytes) {
    m_reply.is_malformed |= !m_events.feed(bytes, [&](const SseEvent& it) { read_event(it); });
  }

  void read_body() {
    const auto json = parse_json(m_body);
    if (m_reply.shape.status != 200 || (json && !member(*json, "error").is_null())) return read_error(m_body);
    m_reply.is_malformed = !json && !m_shape.add_metrics(m_body);
    if (!json) return;
    if (m_wants_shape) m_shape.add_document(*json);
    read_document(m_reply, json->is_array() && !json->empty() ? json->front() : *json);
  }

  void read_event(const SseEvent& event) {
    if (trim(event.data) == "[DONE]") return m_shape.add_event_kind("[DONE]");
    const auto json = parse_json(event.data);
    m_reply.is_malformed |= !json;
    if (!json) return;
    if (event.is_error || !member(*json, "error").is_null()) return read_error(event.data);
    if (m_wants_shape) m_shape.add_event(*json);
    read_document(m_reply, *json);
  }

  void read_error(std::string_view body) {
    const Json json = parse_json(body).value_or(Json());
    m_reply.is_refusal = true;
    m_reply.shape.error_type =
        shorten(string_at(member(json, "error").is_object() ? member(json, "error") : json, "type"), 60);
    m_reply.shape.error_text = error_message(body);
  }

  bool m_wants_shape;
  bool m_is_stream = false;
  std::string m_body;  // of a reply that is not a stream
  SseParser m_events;
  ShapeBuilder m_shape;
  WireReply m_reply;
};

std::string WireReply::arguments() const {
  return join(mapped(calls, &ToolCall::arguments), "");
}

WireReader::WireReader(int status, WireDetail detail) : m_parts(std::make_unique<Parts>(status, detail)) {}

WireReader::~WireReader() = default;

bool WireReader::feed(std::string_view piece) {
  return m_parts->feed(piece);
}

WireReply WireReader::finish() {
  return m_parts->finish();
}

WireReply read_wire(int status, std::string_view body) {
  WireReader reader(status, WireDetail::with_shape);
  reader.feed(body);
  return reader.finish();
}

bool is_event_stream(std::string_view body) {
  const std::string_view start = trim(body);
  return start.starts_with("data:") || start.starts_with("event:") || start.starts_with("error:") ||
         start.starts_with(':');
}

}  // namespace bracket
