// A short request with fields at ordinary and edge values.
#include "checks/fuzz/clients.hpp"
#include "llama/command_line/server_flags.hpp"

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

void expect_each_choice_to_finish(Visit& visit, const Json& body, const Answer& answer) {
  const int choices = count_at(body, "n").value_or(1);
  if (choices == 1 || !member(body, "prompt").is_primitive()) return;
  Strings finished;
  for (const Json& document : answer.documents()) {
    if (member(document, "stop") == true) finished.push_back(to_text(member(document, "index")));
    for (const Json& it : member(document, "choices")) {
      if (!string_at(it, "finish_reason").empty()) finished.push_back(to_text(member(it, "index")));
    }
  }
  std::ranges::sort(finished);
  visit.expect_equal(law_name(Law::choices),
                     std::string("0, 1, 2").substr(0, 3 * static_cast<std::size_t>(choices) - 2),
                     join(finished, ", "));
}

struct FieldsCase {
  Api api = Api::chat;
  Json plain;
  Json fields;
  bool is_streamed = false;
};

void play_fields(Visit& visit, const FieldsCase& test) {
  Request request = in_api(test.api, test.plain);
  request.body["stream"] = test.is_streamed;
  const Request control = request;
  request.body.update(test.fields);
  const bool has_control = !test.fields.empty() && !test.is_streamed;
  std::string& without = visit.facts.controls[control.path + to_text(control.body)];
  if (has_control && without.empty()) {
    const Answer plain = visit.send(control);
    without = plain.is_ok ? outcome_of(plain) : "";
    visit.set_aside();
  }
  const Answer answer = visit.send(request);
  if (answer.is_ok) expect_each_choice_to_finish(visit, request.body, answer);
  if (has_control && answer.is_ok && !without.empty())
    visit.note(law_name(Law::effect), outcome_of(answer) != without, "another reply than without it",
               outcome_of(answer), without);
}

Json chat_of(std::string text) {
  return {
      {"messages", Json::array({chat_message("user", std::move(text))})}, {"temperature", 0}, {"seed", 1}};
}

struct ContextCase {
  Api api = Api::chat;
  int over = 0;  // tokens beyond the context
  int reply = 0;
  Json fields;
};

// A raw prompt has just that many tokens, and a chat its template's on top.
void play_context(Visit& visit, const ContextCase& test) {
  const int tokens = visit.arm.props.context + test.over;
  if (visit.arm.props.context == 0) return;
  Json chat = chat_of(join(Strings(static_cast<std::size_t>(tokens), k_one_carrier), ""));
  chat.update(test.fields);
  chat["max_tokens"] = test.reply;
  if (test.reply > 2)
    chat["logit_bias"] = Json::array({{visit.player->model().cut("a", Cut::words)[0], 1000}});
  const Answer answer = visit.send(in_api(test.api, chat));
  // Whoever turns the shift on counts on it.
  if (has_flag(visit.arm.side->command.args, {"--context-shift"}) && visit.arm.is_up())
    visit.note(law_name(Law::effect, "context-shift"), answer.is_ok, "an answer, as --context-shift is on",
               answer.shape.error_text);
}

}  // namespace

Trial fields_trial(Draw& draw) {
  FieldsCase test{
      pick_api(draw, {Api::completion, Api::chat, Api::completions, Api::messages, Api::responses})};
  test.plain = chat_of("");
  test.plain["messages"][0]["content"] = draw_prompt(draw, test.api);
  test.plain["max_tokens"] = k_short_reply;
  test.fields = draw.pick("field1", field_values(), Odds::always);
  for (const char* key : {"field2", "field3", "field4", "field5"})
    test.fields.update(draw.pick(key, field_values(), Odds::often));
  Strings keys = {"none"};
  for (const auto& it : field_values()) {
    if (!it.second.empty() && !is_one_of(it.second.begin().key(), {"max_tokens", "n_predict"}))
      add_once(keys, it.second.begin().key());
  }
  if (const std::string key = draw.one_of("null", keys, Odds::often); key != "none")
    test.fields[key] = nullptr;
  if (const int choices = draw.number("choices", {"1", "2", "3"}, Odds::rare); choices > 1)
    test.fields["n"] = choices;
  test.is_streamed = draw.has("streamed", Odds::usual);
  return {{}, [test](Visit& visit) { play_fields(visit, test); }};
}

Trial context_trial(Draw& draw) {
  ContextCase test{
      pick_api(draw, {Api::completion, Api::chat, Api::completions, Api::messages, Api::responses})};
  test.over = draw.number("tokens-over", {"100", "1", "0", "-1", "-4"}, Odds::usual);
  test.reply = test.over < 0 && draw.has("reply-overflows", Odds::always) ? 12 : 2;
  test.fields = {{"stream", draw.has("streamed", Odds::always)}};
  return {{}, [test](Visit& visit) { play_context(visit, test); }};
}

}  // namespace bracket::fuzz
