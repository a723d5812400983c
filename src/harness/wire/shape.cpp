#include "harness/wire/shape.hpp"

#include "base/json.hpp"
#include "base/units.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_fields = 500;
constexpr std::size_t k_most_events = 100;

std::string chunk_kind(const Json& json) {
  const Json& choice = first_choice(json);
  if (member(json, "stop").is_boolean()) return json["stop"] == true ? "finish chunk" : "delta chunk";
  if (choice.is_null()) return "usage chunk";
  if (!string_at(choice, "finish_reason").empty()) return "finish chunk";
  if (json.contains("prompt_progress")) return "progress chunk";
  return member(choice, "delta").contains("role") ? "role chunk" : "delta chunk";
}

}  // namespace

const Json& first_choice(const Json& reply) {
  const Json& choices = member(reply, "choices");
  return choices.is_array() && !choices.empty() ? choices.front() : member(reply, "");
}

Json metrics_in(std::string_view text) {
  Json metrics;
  if (!text.starts_with("# HELP") && !text.starts_with("# TYPE")) return metrics;
  for (const auto& line : split(text, '\n')) {
    if (!line.empty() && !line.starts_with('#'))
      metrics[line.substr(0, line.find_first_of("{ "))] =
          to_number(line.substr(line.rfind(' ') + 1)).value_or(0);
  }
  return metrics;
}

void ShapeBuilder::add_event(const Json& json) {
  const std::string type = shorten(string_at(json, "type"), 60);
  add_event_kind(type.empty() ? chunk_kind(json) : type);
  add_fields(type.empty() ? "chunk" : type, json);
}

void ShapeBuilder::add_event_kind(const std::string& kind) {
  if ((m_events.empty() || m_events.back() != kind) && m_events.size() < k_most_events)
    m_events.push_back(kind);
}

bool ShapeBuilder::add_metrics(std::string_view text) {
  const Json metrics = metrics_in(text);
  add_document(metrics);
  return !metrics.is_null();
}

void ShapeBuilder::write_to(ReplyShape& shape) const {
  shape.events = m_events;
  shape.prompt_tokens = m_prompt_tokens;
  for (const auto& [path, types] : m_types) shape.fields[path] = join({types.begin(), types.end()}, "|");
  for (const auto& [path, values] : m_values) shape.values[path] = join({values.begin(), values.end()}, "|");
}

void ShapeBuilder::add_value(const std::string& path, const Json& json) {
  const std::string key = path.substr(path.rfind('.') + 1);
  const bool is_name = is_one_of(path, {"model", "data[].id"});
  if (json.is_string() && (is_name || is_one_of(key, {"role", "object", "finish_reason", "stop_reason",
                                                      "status", "stop_type", "capabilities[]"})))
    m_values[path].insert(shorten(json.get_ref<const std::string&>(), is_name ? 200 : 40));
  if (json.is_boolean() && (path.starts_with("modalities.") || path.starts_with("chat_template_caps.")))
    m_values[path].insert(to_text(json));
  const bool is_count =
      (contains(path, "usage." + key) &&
       is_one_of(key, {"prompt_tokens", "completion_tokens", "total_tokens", "output_tokens"})) ||
      is_one_of(key, {"n_ctx", "n_ctx_train", "total_slots"}) ||
      is_one_of(path, {"input_tokens", "tokens_predicted", "tokens_evaluated"});
  if (is_count && json.is_number()) m_values[path].insert(json == 0 ? "0" : "a count");
  if (is_count && json.is_number_unsigned() && key == "prompt_tokens") m_prompt_tokens = json.get<int>();
}

// Items of a list are told apart by their `type`. Counts of drafts come and go with the text.
void ShapeBuilder::add_fields(const std::string& path, const Json& json) {
  if (m_types.size() >= k_most_fields || contains(path, "timings.draft") || contains(path, "spec_decode") ||
      contains(path, "__verbose"))
    return;
  // JSON has no infinity, so a rate over no time, and the bias of a banned token, come as null.
  const bool is_infinite = json.is_null() && (contains(path, "_per_") || path.ends_with(".bias"));
  if (!path.empty()) m_types[path].insert(is_infinite ? "number" : json.type_name());
  add_value(path, json);
  if (json.is_array()) {
    for (const auto& item : json) add_fields(path + "[" + shorten(string_at(item, "type"), 40) + "]", item);
  } else if (json.is_object()) {
    for (const auto& item : json.items())
      add_fields(path + (path.empty() ? "" : ".") + shorten(item.key(), 60), item.value());
  }
}

}  // namespace bracket
