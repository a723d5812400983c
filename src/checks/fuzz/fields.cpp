// A short request with fields at ordinary and edge values.
#include "checks/fuzz/clients.hpp"

namespace bracket::fuzz {
namespace {

constexpr int k_short_reply = 6;

// Each field with its values, of which the first is ordinary.
const Menu<Json>& field_values() {
  static const Menu<Json> k_fields = [] {
    const Json fields = literal(R"({
      "max_tokens": [3, 1, 0], "max_completion_tokens": [3, 1], "n_predict": [3, 0], "n": [2, 1],
      "temperature": [0.7, 2, -1], "top_k": [40, 0, -1, 1000000], "top_p": [0.9, 0, 1], "min_p": [0.05, 0, 1],
      "seed": [42, -1, 4294967295], "presence_penalty": [1.5, -2], "frequency_penalty": [0.5, -2],
      "repeat_penalty": [1.1, 1], "repeat_last_n": [64, 0, -1, 100000], "dry_multiplier": [0.8],
      "dry_penalty_last_n": [-1, 0], "dry_sequence_breakers": [["\n"], []], "mirostat": [2, 1],
      "samplers": [["top_k", "temperature"], [], "kt"], "min_keep": [2, 100000], "backend_sampling": [true],
      "stop": [["e"], "e", [], [""]], "ignore_eos": [true],
      "logit_bias": [[[300, 100]], {"300": 100}, [["e", 100]], [], {}, [[99999999, 1]]],
      "logprobs": [true, 2, false], "top_logprobs": [3, 0], "n_probs": [3, 0, 5000], "post_sampling_probs": [true],
      "return_tokens": [true], "return_progress": [true], "timings_per_token": [true], "echo": [false],
      "stream_options": [{"include_usage": true}, {}], "cache_prompt": [false], "id_slot": [0, -1],
      "n_keep": [4, -1], "n_discard": [2], "n_cache_reuse": [16], "n_indent": [2], "t_max_predict_ms": [60000],
      "lora": [[], [{"id": 0, "scale": 0.5}], [{"id": 0, "scale": 0}]], "response_fields": [["content"]],
      "tools": [[]], "tool_choice": ["none", "auto"], "parallel_tool_calls": [true], "grammar": [""],
      "response_format": [{"type": "text"}], "reasoning_effort": ["low"], "thinking_budget_tokens": [1000],
      "chat_template_kwargs": [{}], "user": ["ada"], "metadata": [{"user_id": "ada"}], "store": [false]})");
    Menu<Json> menu = {{"none", Json::object()}};
    for (const auto& field : fields.items()) {
      for (std::size_t i = 0; i < field.value().size(); ++i) {
        const Json& value = field.value()[i];
        const std::string label = value.is_number() || value.is_boolean() ? to_text(value)
                                  : value.empty() || to_text(value) == "\"\""
                                      ? "empty" + std::string(value.is_object() ? "-object" : "")
                                      : fmt::format("{}{}", value.type_name(), i + 1);
        menu.emplace_back(field.key() + "@" + label, Json{{field.key(), value}});
      }
    }
    return menu;
  }();
  return k_fields;
}

Json draw_prompt(Draw& draw, Api api) {
  Menu<Json> prompts = {
      {"text", "Name a colour."}, {"one-token", "a"}, {"empty", ""}, {"blank", " \n"}, {"cjk", "色は？"}};
  if (!is_chat(api))
    append(prompts, {{"tokens", {300, 301}},
                     {"mixed", {300, " a", 301}},
                     {"two", Json::array({"Red", "Blue"})},
                     {"same-twice", Json::array({"Red", "Red"})},
                     {"empty-list", Json::array()}});
  return draw.pick("prompt", prompts);
}

// All that a field may change, and that does not depend on rounding.
std::string outcome_of(const Answer& answer) {
  const Json json = answer.json();
  const std::size_t replies =
      json.is_array() ? json.size() : std::max<std::size_t>(member(json, "choices").size(), 1);
  return fmt::format("{} of {}: {}{}", counted(static_cast<int>(replies), "choice"),
                     counted(answer.tokens.value_or(0), "token"), answer.reasoning, answer.content);
}

// Those that only ask for more to be reported, or name the client.
bool is_neutral(const std::string& field) {
  return is_one_of(field, {"logprobs", "n_probs", "post_sampling_probs", "return_tokens", "return_progress",
                           "timings_per_token", "echo", "stream_options", "user", "metadata", "store"});
}

// Nothing comes from the cache, so that both requests are rounded alike.
void play_setting(Visit& visit, Request request, const Json& field) {
  request.body["cache_prompt"] = false;
  std::string& without = visit.facts.controls[request.path];
  if (without.empty()) {
    const Answer plain = visit.send(request);
    without = plain.is_ok ? outcome_of(plain) : "";
    visit.set_aside();
  }
  request.body.update(field);
  const Answer answer = visit.send(request);
  if (!answer.is_ok || without.empty() || field.empty() || field.contains("cache_prompt")) return;
  const std::string with = outcome_of(answer);
  if (field.front().is_null() || is_neutral(field.begin().key()))
    visit.expect_equal(law_name(Law::no_effect), without, with);
  else
    visit.note(law_name(Law::effect), with != without, "another reply than without it", with, without);
}

Json draw_null(Draw& draw, Odds odds) {
  Menu<Json> nulls = {{"none", Json::object()}};
  for (const auto& it : field_values()) {
    const std::string key = it.second.empty() ? "" : it.second.begin().key();
    // Without these, the reply would not end, or not be the same twice.
    if (!is_one_of(key, {"", "max_tokens", "n_predict", "temperature"}))
      add_once(nulls, std::pair(key, Json{{key, nullptr}}));
  }
  return draw.pick("null", nulls, odds);
}

}  // namespace

Trial setting_trial(Draw& draw) {
  const Json chat = greedy_chat("Name a colour.", k_short_reply);
  const Request request = in_api(pick_api(draw, k_all_apis, Odds::rare), chat);
  Json field = draw_null(draw, Odds::rare);
  if (field.empty()) field = draw.pick("field", field_values(), Odds::always);
  return {{}, [request, field](Visit& visit) { play_setting(visit, request, field); }};
}

Trial fields_trial(Draw& draw) {
  const Api api = pick_api(draw, k_all_apis);
  Request request = in_api(api, greedy_chat(draw_prompt(draw, api), k_short_reply));
  request.body.update(draw.pick("field1", field_values(), Odds::always));
  for (const char* key : {"field2", "field3", "field4", "field5"})
    request.body.update(draw.pick(key, field_values(), Odds::often));
  request.body.update(draw_null(draw, Odds::often));
  request.body["stream"] = draw.has("streamed", Odds::usual);
  return {{}, [request](Visit& visit) { visit.send(request); }};
}

}  // namespace bracket::fuzz
