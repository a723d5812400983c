#include "checks/api/wire.hpp"

#include <set>

#include "client/reply.hpp"
#include "util/json.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_fields = 500;
constexpr std::size_t k_most_events = 100;

class WireReader {
 public:
  explicit WireReader(int status) { m_reply.shape.status = status; }

  void read_body(std::string_view body) {
    const auto json = parse_json(body);
    m_reply.is_malformed = !json && m_reply.shape.status == 200;
    if (m_reply.shape.status != 200 || (json && !member(*json, "error").is_null())) return read_error(body);
    if (!json) return;
    add_fields("", *json);
    read_prompt_size(member(*json, "usage"));
    read_text(json->is_array() && !json->empty() ? json->front() : *json);
  }

  void read_event(const SseEvent& event) {
    const auto json = parse_json(event.data);
    if (trim(event.data) == "[DONE]") return add_event("[DONE]");
    m_reply.is_malformed |= !json;
    if (!json) return;
    if (event.is_error || !member(*json, "error").is_null()) return read_error(event.data);
    const std::string type = string_at(*json, "type");
    add_event(type.empty() ? chunk_kind(*json) : shorten(type, 60));
    add_fields(type.empty() ? "chunk" : shorten(type, 60), *json);
    read_text(*json);
  }

  WireReply finish() {
    for (const auto& [path, types] : m_types)
      m_reply.shape.fields[path] = join({types.begin(), types.end()}, "|");
    for (const auto& [path, values] : m_values)
      m_reply.shape.values[path] = join({values.begin(), values.end()}, "|");
    m_reply.shape.text = shorten(m_reply.reasoning + m_reply.content + m_reply.arguments, 2000);
    return std::move(m_reply);
  }

 private:
  static const Json& first_choice(const Json& json) {
    const Json& choices = member(json, "choices");
    return choices.is_array() && !choices.empty() ? choices.front() : member(json, "");
  }

  static std::string chunk_kind(const Json& json) {
    const Json& choice = first_choice(json);
    if (choice.is_null()) return "usage chunk";
    if (!string_at(choice, "finish_reason").empty()) return "finish chunk";
    if (json.contains("prompt_progress")) return "progress chunk";
    return member(choice, "delta").contains("role") ? "role chunk" : "delta chunk";
  }

  void add_event(const std::string& kind) {
    auto& events = m_reply.shape.events;
    if ((events.empty() || events.back() != kind) && events.size() < k_most_events) events.push_back(kind);
  }

  void add_value(const std::string& path, const Json& json) {
    const std::string key = path.substr(path.rfind('.') + 1);
    if (json.is_string() && is_one_of(key, {"role", "object", "finish_reason", "stop_reason", "status"}))
      m_values[path].insert(shorten(json.get_ref<const std::string&>(), 40));
    const bool is_count =
        contains(path, "usage." + key) &&
        is_one_of(key, {"prompt_tokens", "completion_tokens", "total_tokens", "output_tokens"});
    if (is_count && json.is_number()) m_values[path].insert(json == 0 ? "0" : "a count");
    if (is_count && json.is_number_unsigned() && key == "prompt_tokens")
      m_reply.shape.prompt_tokens = json.get<int>();
  }

  // Items of a list are told apart by their `type`. Counts of drafts come and go with the text.
  void add_fields(const std::string& path, const Json& json) {
    if (m_types.size() >= k_most_fields || contains(path, "timings.draft") || contains(path, "__verbose"))
      return;
    if (!path.empty()) m_types[path].insert(json.type_name());
    add_value(path, json);
    if (json.is_array()) {
      for (const auto& item : json) add_fields(path + "[" + shorten(string_at(item, "type"), 40) + "]", item);
    } else if (json.is_object()) {
      for (const auto& item : json.items())
        add_fields(path + (path.empty() ? "" : ".") + shorten(item.key(), 60), item.value());
    }
  }

  void read_error(std::string_view body) {
    const Json json = parse_json(body).value_or(Json());
    m_reply.is_refusal = true;
    m_reply.shape.error_type =
        shorten(string_at(member(json, "error").is_object() ? member(json, "error") : json, "type"), 60);
    m_reply.shape.error_text = error_message(body);
  }

  void read_prompt_size(const Json& usage) {
    for (const char* key :
         {"prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"}) {
      if (const auto count = count_at(usage, key))
        m_reply.prompt_tokens = m_reply.prompt_tokens.value_or(0) + *count;
    }
  }

  void read_block(const Json& block) {
    const std::string type = string_at(block, "type");
    (type == "reasoning_text" ? m_reply.reasoning : m_reply.content) += string_at(block, "text");
    m_reply.reasoning += string_at(block, "thinking");
    m_reply.arguments += string_at(block, "arguments") + string_at(block, "partial_json");
    if (type == "tool_use") m_reply.arguments += to_text(member(block, "input"));
    for (const auto& part : member(block, "content")) {
      if (part.is_object()) read_block(part);
    }
  }

  void read_text(const Json& json) {
    const Json& choice = first_choice(json);
    m_reply.content += string_at(choice, "text");
    for (const Json* message : {&member(choice, "message"), &member(choice, "delta")}) {
      m_reply.content += string_at(*message, "content");
      m_reply.reasoning += string_at(*message, "reasoning_content");
      for (const auto& call : member(*message, "tool_calls"))
        m_reply.arguments += string_at(member(call, "function"), "arguments");
    }
    for (const char* list : {"content", "output"}) {
      for (const auto& block : member(json, list)) read_block(block);
    }
    const std::string type = string_at(json, "type");
    if (type == "content_block_delta") read_block(member(json, "delta"));
    (contains(type, "reasoning")       ? m_reply.reasoning
     : contains(type, "function_call") ? m_reply.arguments
                                       : m_reply.content) += string_at(json, "delta");
    for (const auto count : {count_at(member(json, "timings"), "predicted_n"),
                             count_at(member(json, "usage"), "completion_tokens"),
                             count_at(member(json, "usage"), "output_tokens")})
      m_reply.tokens = std::max(m_reply.tokens, count);
  }

  WireReply m_reply;
  std::map<std::string, std::set<std::string>> m_types;
  std::map<std::string, std::set<std::string>> m_values;
};

}  // namespace

WireReply read_wire(int status, std::string_view body) {
  WireReader reader(status);
  const std::string_view start = trim(body);
  if (status == 200 && (start.starts_with("data:") || start.starts_with("event:") ||
                        start.starts_with("error:") || start.starts_with(':'))) {
    SseParser parser;
    const auto on_event = [&](const SseEvent& event) { reader.read_event(event); };
    parser.feed(body, on_event);
    parser.finish(on_event);
  } else {
    reader.read_body(body);
  }
  return reader.finish();
}

}  // namespace bracket
