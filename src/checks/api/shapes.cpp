#include "checks/api/api.hpp"

#include "base/lists.hpp"
#include "harness/wire/stream_rules.hpp"

namespace bracket {
namespace {

// A message counts tokens, or quotes a position.
std::string without_numbers(std::string_view text) {
  std::string plain;
  for (const char letter : text) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !plain.ends_with('#')) plain += is_digit ? '#' : letter;
  }
  return plain;
}

// Whether a model that writes something else can make this come or go.
bool follows_text(std::string_view name) {
  constexpr std::array<std::string_view, 12> k_parts = {"reasoning", "thinking", "tool",   "function",
                                                        "content",   "output",   "delta",  "text",
                                                        "logprobs",  "_reason",  "status", "stop_sequence"};
  return std::ranges::any_of(k_parts, [&](auto part) { return contains(name, part); });
}

// "chunk.usage" for "chunk.usage.total_tokens".
std::string parent_of(const std::string& path) {
  const auto cut = path.find_last_of(path.ends_with(']') ? "[" : ".");
  return cut == std::string::npos ? "" : path.substr(0, cut);
}

// What one side alone has, without all that lies inside such a thing.
Strings only_in(const ReplyShape& one, const ReplyShape& other) {
  Strings paths;
  for (const auto& [path, types] : one.fields) {
    const std::string parent = parent_of(path);
    if (!other.fields.contains(path) && !has(one.events, path) &&
        (!one.fields.contains(parent) || other.fields.contains(parent)))
      paths.push_back(path);
  }
  return paths;
}

// The sides may serve other files, and a gain such as vision is no loss.
bool is_lost_value(const std::string& path, const std::string& before, const std::string& after) {
  if (is_one_of(path, {"model", "data[].id"}) || is_one_of(before, {"false", "0"})) return false;
  return std::ranges::any_of(split(before, '|'), [&](const auto& it) { return !has(split(after, '|'), it); });
}

}  // namespace

bool is_incidental(const std::string& part) {
  return contains(part, "system_fingerprint") || contains(part, "timings") || contains(part, "_details");
}

bool is_promised(const std::string& part) {
  static const Strings k_promised = split(
      // OpenAI's chat and completions, and the list of models
      "Content-Type [DONE] chunk id object created model choices index message delta role content text "
      "reasoning_content tool_calls type function name arguments finish_reason logprobs token logprob "
      "top_logprobs "
      "usage prompt_tokens completion_tokens total_tokens data status "
      // Anthropic's messages
      "message_start message_delta message_stop content_block_start content_block_delta content_block_stop "
      "content_block stop_reason thinking input partial_json input_tokens output_tokens "
      // OpenAI's responses
      "response completed output output_item output_text function_call_arguments reasoning_text added done "
      "item "
      "call_id item_id output_index content_index "
      // llama.cpp's completions, and its routes for tokens and slots
      "prompt_progress prompt tokens stop stop_type stopping_word tokens_cached tokens_evaluated "
      "tokens_predicted truncated generation_settings completion_probabilities top_probs prob bytes piece "
      "id_slot n_saved n_restored n_erased "
      // /props, /slots and the list of models
      "default_generation_settings n_ctx params total_slots model_path chat_template build_info modalities "
      "vision audio is_processing id_task next_token n_decoded n_remain meta n_ctx_train "
      // Ollama's
      "models capabilities template model_info details",
      ' ');
  // The kinds of chunk are our own names. What such a chunk held is compared field by field.
  if (part.ends_with(" chunk")) return false;
  if (part.starts_with("llamacpp:") || !stream_fault_text(part).empty()) return true;
  // The settings that a server lists come and go with its samplers.
  if (contains(part, "generation_settings.") || contains(part, "params."))
    return part == "default_generation_settings.n_ctx" || part == "default_generation_settings.params";
  if (part == "[].prompt") return false;  // /slots shows it only for debugging
  return part == "[DONE]" || std::ranges::all_of(split(part, '.'), [](const std::string& step) {
           return step.starts_with('[') || has(k_promised, step.substr(0, step.find('[')));
         });
}

std::vector<ShapeChange> compare_shapes(const ReplyShape& before, const ReplyShape& after) {
  std::vector<ShapeChange> changes;
  if (before.status != after.status)
    changes.push_back({fmt::format("the status was {} and is {}", before.status, after.status)});
  const bool both_refuse = !before.error_text.empty() && !after.error_text.empty();
  if (both_refuse && before.error_type != after.error_type)
    changes.push_back(
        {fmt::format("the error's type was '{}' and is '{}'", before.error_type, after.error_type)});
  if (both_refuse && without_numbers(before.error_text) != without_numbers(after.error_text))
    changes.push_back({fmt::format(R"(the error was "{}" and is "{}")", shorten(before.error_text, 120),
                                   shorten(after.error_text, 120))});
  if (!before.error_text.empty() || !after.error_text.empty()) return changes;

  // Where the text differs, what follows from it is the model's doing as likely as the server's.
  const auto note = [&](const std::string& name, std::string what, bool is_loss) {
    if (before.text == after.text || !follows_text(name)) changes.push_back({std::move(what), name, is_loss});
  };
  bool has_same_kinds = true;
  for (const bool is_gone : {true, false}) {
    const ReplyShape& one = is_gone ? before : after;
    const ReplyShape& other = is_gone ? after : before;
    for (const auto& kind : one.events) {
      if (has(other.events, kind)) continue;
      has_same_kinds = false;
      note(kind, fmt::format("the event {} is {}", kind, is_gone ? "gone" : "new"), is_gone);
    }
    for (const auto& path : only_in(one, other))
      note(path, fmt::format("{} is {}", path, is_gone ? "gone" : "new"),
           is_gone && one.fields.at(path) != "null");
  }
  if (has_same_kinds && before.events != after.events)
    note("order of content",
         fmt::format("the events were {} and are {}", join(before.events, ", "), join(after.events, ", ")),
         false);
  for (const auto& [path, types] : before.fields) {
    const auto now = after.fields.find(path);
    if (now == after.fields.end() || now->second == types) continue;
    const auto old_types = split(types, '|');
    const bool is_loss = std::ranges::any_of(
        old_types, [&](const auto& type) { return type != "null" && !contains(now->second, type); });
    note(path, fmt::format("{} was {} and is {}", path, types, now->second), is_loss);
  }
  for (const auto& [path, value] : before.values) {
    if (const auto now = after.values.find(path); now != after.values.end() && now->second != value)
      note(path, fmt::format("{} was '{}' and is '{}'", path, value, now->second),
           is_lost_value(path, value, now->second));
  }
  for (const auto& fault : after.stream_faults) {
    if (!has(before.stream_faults, fault)) changes.push_back({stream_fault_text(fault), fault, true});
  }
  // Templates differ by a token or two. More than that is a part of the request that no longer reaches the
  // model.
  if (after.prompt_tokens > 0 &&
      before.prompt_tokens - after.prompt_tokens >= std::max(4, before.prompt_tokens / 10))
    changes.push_back(
        {fmt::format("the prompt shrank from {} to {} tokens", before.prompt_tokens, after.prompt_tokens)});
  return changes;
}

}  // namespace bracket
