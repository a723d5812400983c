#include "harness/wire/stream_rules.hpp"

#include <set>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "harness/wire/reply.hpp"
#include "llama/client/sse.hpp"

namespace bracket {
namespace {

class StreamAudit {
 public:
  explicit StreamAudit(bool asks_for_usage) : m_asks_for_usage(asks_for_usage) {}

  void read(const SseEvent& event) {
    note("event-after-end", m_is_over);
    m_is_over |= trim(event.data) == "[DONE]";
    const auto json = parse_json(event.data);
    if (!json || event.is_error || !member(*json, "error").is_null()) return;
    note("not-an-object", !json->is_object());
    if (const std::string type = string_at(*json, "type"); !type.empty())
      read_typed(event.name, type, *json);
    else if (json->is_object() && !json->contains("stop"))  // the native route has no choices
      read_chunk(*json);
  }

  Strings faults() const { return m_faults; }

 private:
  void note(const char* fault, bool is_there) {
    if (is_there) add_once(m_faults, fault);
  }

  void read_chunk(const Json& chunk) {
    const Json& choices = member(chunk, "choices");
    note("empty-choices", choices.empty() && !(m_asks_for_usage && member(chunk, "usage").is_object()));
    note("usage-misplaced", m_asks_for_usage && member(chunk, "usage").is_object() && !choices.empty());
    if (const std::string id = string_at(chunk, "id"); !id.empty())
      note("id-changes", !is_one_of(std::exchange(m_id, id), {"", id}));
    for (const Json& choice : choices) {
      const int index = count_at(choice, "index").value_or(0);
      const bool finishes = !string_at(choice, "finish_reason").empty();
      const bool has_text =
          !(string_at(choice, "text") + string_at(member(choice, "delta"), "content")).empty();
      note("text-after-finish", m_finished.contains(index) && (finishes || has_text));
      if (finishes) m_finished.insert(index);
      for (const Json& call : member(member(choice, "delta"), "tool_calls"))
        note("call-without-index", !count_at(call, "index"));
    }
  }

  // Anthropic's messages and OpenAI's responses announce each part before they fill it.
  void read_typed(const std::string& name, const std::string& type, const Json& event) {
    note("event-misnamed", name != type);
    m_is_over |= is_one_of(type, {"message_stop", "response.completed"});
    const int index = count_at(event, "index").value_or(count_at(event, "output_index").value_or(0));
    if (is_one_of(type, {"content_block_start", "response.output_item.added"})) m_open.insert(index);
    note("delta-outside-block",
         (type == "content_block_delta" || type.ends_with(".delta")) && !m_open.contains(index));
    if (type == "content_block_start") note("block-misnumbered", index != m_blocks++);
    if (type == "content_block_stop") note("block-misnumbered", m_open.erase(index) == 0);
    note("block-left-open", type == "message_stop" && !m_open.empty());
    read_items(type, event);
  }

  // A response's events name their item, and its last ones repeat what the deltas have said.
  void read_items(const std::string& type, const Json& event) {
    const auto id_of = [](const Json& item) {
      return string_at(item, item.contains("id") ? "id" : "call_id");
    };
    const auto expect_deltas = [&](const Json& item) {
      std::string text = string_at(item, "arguments");
      for (const Json& part : member(item, "content")) text += string_at(part, "text");
      note("summary-differs", m_items.contains(id_of(item)) && m_items.at(id_of(item)) != text);
    };
    const Json& item = member(event, "item");
    if (type == "response.output_item.added") m_items[id_of(item)] = string_at(item, "arguments");
    if (type == "response.output_item.done") expect_deltas(item);
    for (const Json& it : member(member(event, "response"), "output")) expect_deltas(it);
    if (!event.contains("item_id")) return;
    const auto named = m_items.find(string_at(event, "item_id"));
    note("unknown-item", named == m_items.end());
    if (named != m_items.end()) named->second += string_at(event, "delta");
  }

  bool m_asks_for_usage;
  bool m_is_over = false;
  std::string m_id;
  std::set<int> m_finished;
  std::set<int> m_open;
  int m_blocks = 0;
  std::map<std::string, std::string> m_items;  // by id: what its deltas have said
  Strings m_faults;
};

}  // namespace

Strings stream_faults(std::string_view body, const std::string& request_body) {
  if (!is_event_stream(body)) return {};
  const Json request = parse_json(request_body).value_or(Json());
  StreamAudit audit(member(member(request, "stream_options"), "include_usage") == true);
  const auto read = [&](const SseEvent& event) { audit.read(event); };
  SseParser parser;
  parser.feed(body, read);
  parser.finish(read);
  return audit.faults();
}

std::string stream_fault_text(const std::string& name) {
  static const std::map<std::string, std::string> k_texts = {
      {"empty-choices", "a chunk that nobody asked for has empty choices, so choices[0] throws"},
      {"not-an-object", "an event is not a JSON object"},
      {"id-changes", "the chunks of one reply have different ids"},
      {"text-after-finish", "a choice goes on after its finish_reason"},
      {"event-after-end", "an event follows the one that ends the stream"},
      {"event-misnamed", "an event's name is not its type, so an SDK passes it over"},
      {"usage-misplaced", "the usage does not come in a last chunk of its own"},
      {"call-without-index", "a tool call's delta has no index"},
      {"block-misnumbered", "the blocks of a message are not numbered 0, 1, 2"},
      {"block-left-open", "the message stops while a block is open"},
      {"unknown-item", "an event names an item that was never announced"},
      {"summary-differs", "a finished item is not the sum of its deltas"},
      {"delta-outside-block", "a delta comes for a block that is not open"}};
  return k_texts.contains(name) ? k_texts.at(name) : "";
}

}  // namespace bracket
