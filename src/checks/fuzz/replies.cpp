// The scripted model says a generated reply, and the client must get just that.
#include "checks/fuzz/speech.hpp"

namespace bracket::fuzz {
namespace {

constexpr const char* k_marker_slot = "Qmarker";

// What the model writes behind its text, what of that the client should get, and the request's stop strings.
struct Stop {
  std::string written;
  std::string kept;
  Strings strings;
};

Stop pick_stop(Draw& draw) {
  static const Menu<Stop> k_stops = {{"none", {}},
                                     {"hit", {". END OF it all", ".", {"END OF"}}},
                                     {"inside-a-word", {" nameless", " na", {"mel"}}},
                                     {"near-miss", {". END OR not", ". END OR not", {"END OF"}}},
                                     {"near-miss-at-end", {". END O", ". END O", {"END OF"}}},
                                     {"after-near-miss", {". ENEND OF it", ". EN", {"END OF"}}},
                                     {"non-ascii", {"。終わりです", "。", {"終わり"}}},
                                     {"non-ascii-near-miss", {"。終点", "。終点", {"終わり"}}},
                                     {"earlier-of-two", {". AB CD EF", ".", {"CD E", "AB CD EF", "AB C"}}},
                                     {"line", {".\nUser: more", ".", {"\nUser:"}}}};
  return draw.pick("stop", k_stops, Odds::often);
}

struct ReplyCase {
  Api api = Api::chat;
  Message speech{"assistant"};
  Stop stop;
  Cut cut = Cut::words;
  bool escapes = false;    // it writes what is not ASCII as \uXXXX
  std::string blanks;      // ahead of all that it says
  int limit_pct = 0;       // of the reply's tokens
  bool is_second = false;  // of two prompts or choices
  Json fields = Json::object();
};

void draw_calls(Draw& draw, ReplyCase& test) {
  const Strings counts = {"none", "one", "two", "two-tools"};
  const std::string calls = draw.one_of("calls", counts, Odds::often);
  if (calls == "none" && !draw.has("tools", Odds::often)) return;
  const auto name = draw.pick<std::string>(
      "tool-name",
      {{"plain", "save"}, {"prefix", "look"}, {"dashes", "mcp__my-notes__save"}, {"dotted", "notes.save"}});
  const Json schema =
      literal(R"({"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]})");
  test.fields["tools"] = {function_tool(name, schema),
                          function_tool("look_up", literal(R"({"type": "object", "properties": {}})"))};
  const std::string choice =
      draw.one_of("tool-choice", {"unset", "auto", calls == "none" ? "none" : "required"});
  if (choice != "unset") test.fields["tool_choice"] = choice;
  if (calls == "none") return;
  Menu<std::string> values = text_kinds();
  values.insert(values.end() - 1, {{"empty", ""}, {"outer-blanks", "  x \n"}});
  test.speech.calls = {{"call00001", name, to_text({{"note", draw.pick("argument", values, Odds::often)}})}};
  test.escapes = !std::ranges::all_of(test.speech.calls[0].arguments, [](char it) { return it > 0; }) &&
                 draw.has("escaped", Odds::often);
  if (calls == "one") return;
  test.fields["parallel_tool_calls"] = true;
  test.speech.calls.push_back(calls == "two" ? ToolCall{"call00002", name, R"({"note":"Again"})"}
                                             : ToolCall{"call00002", "look_up", "{}"});
}

ReplyCase draw_reply(Draw& draw, const std::vector<Api>& apis) {
  ReplyCase test{pick_api(draw, apis, Odds::usual)};
  if (is_chat(test.api)) {
    draw_calls(draw, test);
    const auto mention =
        test.fields.contains("tools")
            ? draw.pick<std::string>(
                  "reasoning-names-a-call",
                  {{"no", ""}, {"yes", "No % is needed"}, {"at-line-end", "No %\nis needed"}})
            : "";
    test.speech.reasoning = mention.empty() ? draw.pick("reasoning", text_kinds_or_none())
                                            : replace_all(mention, "%", k_marker_slot);
  }
  const bool calls = !test.speech.calls.empty();
  test.speech.content =
      calls ? draw.pick("text-first", text_kinds_or_none()) : draw.pick("text", text_kinds(), Odds::often);
  if (!calls && test.api != Api::responses) test.stop = pick_stop(draw);
  if (!test.stop.strings.empty()) test.fields["stop"] = test.stop.strings;
  if (test.stop.strings.size() == 1 && test.api != Api::messages && draw.has("stop-as-string", Odds::rare))
    test.fields["stop"] = test.stop.strings[0];
  test.speech.content += test.stop.written;
  if (is_chat(test.api))
    test.blanks = draw.pick<std::string>(
        "blanks-first", {{"none", ""}, {"lines", "\n\n"}, {"line", "\n"}, {"space", " "}}, Odds::rare);
  test.cut = draw.has("byte-by-byte", Odds::often) ? Cut::bytes : Cut::words;
  if (test.stop.strings.empty())
    test.limit_pct = draw.number("limit-percent", {"0", "50", "10", "30", "70", "80", "90", "99"});
  test.is_second = (test.api == Api::chat || !is_chat(test.api)) && draw.has("second-of-two", Odds::rare);
  Menu<std::string> settings = {{"nothing", "{}"},
                                {"probabilities", R"({"n_probs": 2})"},
                                {"usage", R"({"stream_options": {"include_usage": true}})"},
                                {"timings", R"({"timings_per_token": true})"},
                                {"progress", R"({"return_progress": true})"},
                                {"no-cache", R"({"cache_prompt": false})"}};
  if (!test.speech.reasoning.empty())
    append(settings, {{"raw-reasoning", R"({"reasoning_format": "none"})"},
                      {"legacy-reasoning", R"({"reasoning_format": "deepseek-legacy"})"}});
  test.fields.update(literal(draw.pick("with", settings)));
  return test;
}

// What opens a call in this template, as "<tool_call>".
std::string call_marker(const Visit& visit) {
  const std::string control = visit.player->control_script().text;
  const Dialect& dialect = visit.player->model().dialect();
  const auto markers = filtered(mapped(dialect.markers, &SpecialToken::text), [&](const std::string& it) {
    return contains(control, it) && contains(lower(it), "call") && !has(dialect.endings, it);
  });
  return markers.empty()
             ? "<tool_call>"
             : std::ranges::min(markers, {}, [&](const std::string& it) { return control.find(it); });
}

std::optional<Speech> speech_for(const Visit& visit, const ReplyCase& test) {
  Message message = test.speech;
  if (contains(message.reasoning, k_marker_slot))
    message.reasoning = replace_all(message.reasoning, k_marker_slot, call_marker(visit));
  auto speech = speech_of(visit, test.api, message, 0);
  if (!speech) return speech;
  speech->text.insert(0, test.blanks);
  std::string& content = speech->expected.content;
  content = content.substr(0, content.size() - test.stop.written.size()) + test.stop.kept;
  // Only a format that writes its arguments as JSON has the value in quotes.
  if (const Json value = test.escapes ? literal(message.calls[0].arguments).at("note") : Json(); test.escapes)
    speech->text = replace_all(speech->text, to_text(value), value.dump(-1, ' ', true));
  return speech;
}

// An entry for each token that has a probability.
std::vector<Json> scored_tokens(const Answer& answer) {
  std::vector<Json> entries;
  for (const Json& document : answer.documents()) {
    for (const Json* list : {&member(document, "completion_probabilities"),
                             &member(member(first_choice(document), "logprobs"), "content")})
      entries.insert(entries.end(), list->begin(), list->end());
  }
  return entries;
}

std::string scored_bytes(const Answer& answer) {
  return join(mapped(scored_tokens(answer), [](const Json& it) { return to_text(member(it, "bytes")); }), "");
}

// The scripted model is all but sure of each token.
void expect_probabilities(Visit& visit, const Answer& answer, std::size_t asked) {
  const auto entries = scored_tokens(answer);
  if (answer.tokens)
    visit.expect_equal(law_name(Law::probabilities, "count"), std::to_string(*answer.tokens),
                       std::to_string(entries.size()));
  for (const Json& it : entries) {
    const Json& top = member(it, "top_logprobs");
    visit.note(law_name(Law::probabilities, "values"),
               top.is_array() && top.size() == asked && member(top[0], "id") == member(it, "id") &&
                   number_at(it, "logprob") > -0.1 && number_at(it, "logprob") <= 0 &&
                   number_at(top[1], "logprob") < -2,
               "the chosen token first, with a log probability near 0", to_text(it));
  }
}

Answer send_reply(Visit& visit, const ReplyCase& test, Json chat) {
  if (!test.is_second) return visit.send(in_api(test.api, std::move(chat)));
  // The first prompt's reply runs to the limit, and so ends last.
  const Json prompt = chat.at("messages").back().at("content");
  const int letter = visit.token_of("a");
  if (is_chat(test.api))
    chat["n"] = 2;
  else
    chat["prompt"] =
        Json::array({carriers_for(std::vector(chat.at("max_tokens").get<std::size_t>(), letter), 0), prompt});
  const Answer both = visit.send(in_api(test.api, std::move(chat)));
  return both.is_ok ? both.choice(1) : both;
}

void expect_counts(Visit& visit, const Answer& answer, int said) {
  if (answer.tokens)
    visit.expect_equal(law_name(Law::counts, "reply"), std::to_string(said), std::to_string(*answer.tokens));
  const Json usage = member(answer.json(), "usage");
  const auto count = [&](const char* key) { return count_at(usage, key).value_or(0); };
  if (usage.contains("total_tokens"))
    visit.expect_equal(law_name(Law::counts, "total"),
                       std::to_string(count("prompt_tokens") + count("completion_tokens") +
                                      count("input_tokens") + count("output_tokens")),
                       std::to_string(count("total_tokens")));
}

void compare_with_stream(Visit& visit, const ReplyCase& test, Json chat, const Answer& whole) {
  chat["stream"] = true;
  const Answer streamed = send_reply(visit, test, chat);
  if (!streamed.is_ok || !whole.is_ok) return;
  expect_message(visit, Law::stream, {"assistant", whole.content, whole.reasoning, whole.calls}, streamed);
  visit.expect_equal(law_name(Law::stream, "ending"), whole.ending, streamed.ending);
  if (whole.tokens && streamed.tokens)
    visit.expect_equal(law_name(Law::stream, "token-count"), std::to_string(*whole.tokens),
                       std::to_string(*streamed.tokens));
  // The stream's prompt comes from the cache, which must not change its count.
  if (whole.prompt_tokens && streamed.prompt_tokens)
    visit.expect_equal(law_name(Law::counts, "prompt"), std::to_string(*whole.prompt_tokens),
                       std::to_string(*streamed.prompt_tokens));
  if (chat.contains("n_probs"))
    visit.expect_equal(law_name(Law::stream, "list-of-probabilities"), scored_bytes(whole),
                       scored_bytes(streamed));
  const auto ids = grouped(streamed.calls, &ToolCall::id);
  visit.note(law_name(Law::stream, "call-id"),
             ids.size() == streamed.calls.size() && !has(mapped(streamed.calls, &ToolCall::id), ""),
             "an id of its own for each call", join(mapped(streamed.calls, &ToolCall::id), ", "));
}

void expect_ending(Visit& visit, const ReplyCase& test, const Answer& answer) {
  const bool calls = !test.speech.calls.empty();
  const bool stops = test.stop.kept != test.stop.written;
  const std::array<const char*, 5> endings = {calls ? "tool_calls" : "stop",
                                              calls   ? "tool_use"
                                              : stops ? "stop_sequence"
                                                      : "end_turn",
                                              "completed", stops ? "word" : "eos", "stop"};
  visit.expect_equal(law_name(Law::said, "ending"), endings.at(static_cast<std::size_t>(test.api)),
                     answer.ending);
}

void cut_short(Visit& visit, const ReplyCase& test, Json chat, const Answer& whole) {
  constexpr int k_rest_of_a_character = 3;
  const int limit = std::max((chat.at("max_tokens").get<int>() - 2) * test.limit_pct / 100, 1);
  chat["max_tokens"] = limit;
  const Answer answer = send_reply(visit, test, chat);
  if (answer.is_ok && answer.tokens) {
    visit.note(law_name(Law::limit, "tokens"), *answer.tokens <= limit + k_rest_of_a_character,
               counted(limit, "token"), counted(*answer.tokens, "token"));
    if (answer.tokens < whole.tokens)
      visit.note(law_name(Law::limit, "ending"), answer.hit_limit(), "an ending that tells of the limit",
                 answer.ending);
  }
  compare_with_stream(visit, test, std::move(chat), answer);
}

void play_reply(Visit& visit, const ReplyCase& test) {
  const auto speech = speech_for(visit, test);
  const auto chat = speech ? asking_for(visit, *speech, test.cut, test.fields) : std::nullopt;
  if (!speech || !chat) return;
  const Answer whole = send_reply(visit, test, *chat);
  if (!whole.is_ok) return;
  // With these, the content holds the reasoning's markup too.
  if (test.fields.contains("reasoning_format")) {
    visit.note(law_name(Law::said, "raw-reasoning"),
               contains(whole.reasoning + whole.content, trim(speech->expected.reasoning)),
               speech->expected.reasoning, whole.content);
    return compare_with_stream(visit, test, *chat, whole);
  }
  if (!expect_message(visit, Law::said, speech->expected, whole)) {
    // A grammar may have put other tokens in the model's mouth, which each build then takes in its own way.
    if (test.fields.contains("tools")) visit.keep_broken();
    return;
  }
  expect_ending(visit, test, whole);
  if (chat->contains("n_probs") && !test.is_second) expect_probabilities(visit, whole, chat->at("n_probs"));
  if (test.stop.kept == test.stop.written) expect_counts(visit, whole, chat->at("max_tokens").get<int>() - 1);
  test.limit_pct > 0 ? cut_short(visit, test, *chat, whole) : compare_with_stream(visit, test, *chat, whole);
}

}  // namespace

Trial reply_trial(Draw& draw) {
  const ReplyCase test = draw_reply(draw, {Api::chat, Api::messages, Api::responses});
  return {{test.speech}, [test](Visit& visit) { play_reply(visit, test); }};
}

Trial raw_reply_trial(Draw& draw) {
  return {{}, [test = draw_reply(draw, {Api::completion, Api::completions})](Visit& visit) {
            play_reply(visit, test);
          }};
}

}  // namespace bracket::fuzz
