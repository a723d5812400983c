// The scripted model says a value that fits a generated schema or grammar, and then one that does not.
#include "checks/fuzz/schemas.hpp"
#include "checks/fuzz/speech.hpp"

namespace bracket::fuzz {
namespace {

struct GrammarCase {
  Api api = Api::completion;
  Json fields;
  std::vector<Message> speeches;  // the one that fits comes first
  Cut cut = Cut::words;
};

// Nothing when it could not be asked for.
std::optional<Answer> have_said(Visit& visit, const GrammarCase& test, std::size_t place, bool is_fenced) {
  Message message = test.speeches[place];
  if (is_fenced) message.content = fmt::format("```json\n{}\n```", message.content);
  const auto speech = speech_of(visit, test.api, message, place);
  const auto chat = speech ? asking_for(visit, *speech, test.cut, test.fields) : std::nullopt;
  return chat ? std::optional(visit.send(in_api(test.api, *chat))) : std::nullopt;
}

// The value that the client gets, as JSON text if it is that.
std::string value_in(const Answer& answer, const Message& speech) {
  std::string text = speech.calls.empty() || answer.calls.empty() ? answer.content : answer.arguments();
  if (trim(text).starts_with("```json") && trim(text).ends_with("```"))
    text = trim(text).substr(7, std::max<std::size_t>(trim(text).size(), 10) - 10);
  return normal_json(text);
}

std::string value_of(const Message& speech) {
  return normal_json(speech.calls.empty() ? speech.content : speech.calls[0].arguments);
}

void play_grammar(Visit& visit, const GrammarCase& test) {
  const Message& fitting = test.speeches[0];
  auto answer = have_said(visit, test, 0, visit.facts.fences_json && test.fields.contains("response_format"));
  // Some formats put JSON into a code fence, and their grammar forbids it bare.
  if (answer && test.fields.contains("response_format") && value_in(*answer, fitting) != value_of(fitting)) {
    const Seen first = visit.set_aside();
    const auto other = have_said(visit, test, 0, !visit.facts.fences_json);
    if (other && value_in(*other, fitting) == value_of(fitting)) {
      visit.facts.fences_json = !visit.facts.fences_json;
      answer = other;
    } else {
      visit.put_back(first);
    }
  }
  if (!answer) return;
  if (!answer->is_ok) return visit.note(law_name(Law::refused), false, "HTTP 200", answer->shape.error_text);
  if (!visit.expect_equal(law_name(Law::allows), value_of(fitting), value_in(*answer, fitting)))
    return visit.keep_broken();
  if (test.speeches.size() == 1) return;
  // What follows a token that the grammar forbids is noise, which a server may refuse.
  const Seen before = visit.set_aside();
  const Message& breaking = test.speeches[1];
  const auto forbidden =
      have_said(visit, test, 1, visit.facts.fences_json && test.fields.contains("response_format"));
  visit.put_back(before);
  if (!forbidden) return;
  const bool is_enforced = !forbidden->is_ok || value_in(*forbidden, breaking) != value_of(breaking);
  visit.note(law_name(Law::forbids), is_enforced, "a value that fits", value_of(breaking));
  // To refuse a schema is better than to take it and not enforce it.
  if (is_enforced) visit.note(law_name(Law::refused), true);
}

Trial trial_for(Draw& draw, const SchemaSample& sample, GrammarCase test) {
  const bool is_call = test.fields.contains("tools");
  if (draw.has("streamed")) test.fields["stream"] = true;
  test.cut = draw.has("byte-by-byte", Odds::rare) ? Cut::bytes : Cut::words;
  const std::string reasoning = is_chat(test.api) && draw.has("reasoning", Odds::rare) ? "That is easy." : "";
  // Models indent the JSON of an answer as often as not.
  const int indent = !is_call && draw.has("indented", Odds::rare) ? 2 : -1;
  for (const auto& value : {std::optional(sample.fits), sample.breaks}) {
    if (!value) continue;
    Message& speech =
        test.speeches.emplace_back(Message{"assistant", is_call ? "" : value->dump(indent), reasoning});
    if (is_call) speech.calls = {{"call00001", "save", to_text(*value)}};
  }
  return {is_chat(test.api) ? test.speeches : std::vector<Message>(),
          [test](Visit& visit) { play_grammar(visit, test); }};
}

// A rule of GBNF, with a text that it matches and one that it does not.
struct Rule {
  std::string body;
  std::string fits;
  std::string breaks;
};

Rule draw_repeats(Draw& draw, const Rule& one) {
  struct Repeat {
    const char* suffix;
    std::size_t fits;
    std::optional<std::size_t> breaks;
  };
  const auto repeat = draw.pick<Repeat>("repeat",
                                        {{"once", {"", 1}},
                                         {"plus", {"+", 3, 0}},
                                         {"star", {"*", 0}},
                                         {"optional", {"?", 0, 2}},
                                         {"exactly", {"{3}", 3, 2}},
                                         {"range-low", {"{2,4}", 2, 1}},
                                         {"range-high", {"{2,4}", 4, 5}},
                                         {"up-to", {"{0,2}", 2, 3}},
                                         {"at-least", {"{2,}", 5, 1}},
                                         {"wide", {"{1,1000}", 2, 0}}},
                                        Odds::often);
  const auto times = [&](std::size_t count) { return join(Strings(count, one.fits), ""); };
  return {fmt::format("({}){}", one.body, repeat.suffix), times(repeat.fits),
          repeat.breaks ? times(*repeat.breaks) : one.breaks};
}

Rule draw_rule(Draw& draw) {
  static const Menu<Rule> k_atoms = {{"word", {R"("ab")", "ab", "ax"}},
                                     {"class", {"[a-cx0-9]", "c", "d"}},
                                     {"negated", {"[^a-c;]", "d", "b"}},
                                     {"negated-non-ascii", {"[^a-c;]", "語", "b"}},
                                     {"any", {".", "é", "ab~"}},
                                     {"either", {R"("a" | "ab" | "b")", "ab", "c"}},
                                     {"accent", {R"("é")", "é", "è"}},
                                     {"cjk-range", {"[ぁ-ん]", "ん", "ア"}},
                                     {"emoji", {R"([\U0001F600-\U0001F64F])", "\U0001F642", "\U0001F389"}},
                                     {"hex", {R"("\x41\u00e9")", "Aé", "Ae"}},
                                     {"escapes", {R"("\"\\\n\t")", "\"\\\n\t", "\"\\n"}},
                                     {"brackets", {R"([\[\]-])", "]", "^"}},
                                     {"hash", {R"("#" [#])", "##", "#x"}}};
  return draw_repeats(draw, draw.pick("matches", k_atoms, Odds::always));
}

}  // namespace

Trial schema_trial(Draw& draw) {
  const SchemaSample sample = draw_schema(draw);
  return trial_for(draw, sample, {Api::completion, {{"json_schema", sample.schema}}});
}

Trial grammar_trial(Draw& draw) {
  const Rule rule = draw_rule(draw);
  const auto layout =
      draw.pick<std::string>("layout",
                             {{"one-rule", R"(root ::= "<" % ";")"},
                              {"named-rule", "root ::= \"<\" my-part1 \";\"\nmy-part1 ::= %\n"},
                              {"root-last", "part ::= %\nroot ::= \"<\" part \";\""},
                              {"comments", "# A form.\nroot ::= (\n  \"<\" # it opens\n  % \";\"\n)\n"},
                              {"crlf", "root ::= \"<\" part \";\"\r\npart ::= %\r\n"},
                              {"recursive", R"(root ::= "[" root "]" | "<" % ";")"},
                              {"empty-rule", "root ::= \"<\" gap % \";\"\ngap ::= | \" \" gap"}},
                             Odds::often);
  GrammarCase test{pick_api(draw, std::array{Api::completion, Api::completions}, Odds::rare),
                   {{"grammar", replace_all(layout, "%", rule.body)}}};
  // A lazy grammar lets the model write freely up to its trigger.
  const std::string opening = draw.has("lazy") ? "Well, here: " : "";
  if (!opening.empty())
    test.fields.update(literal(R"({"grammar_lazy": true, "grammar_triggers": [{"type": 2, "value": "<"}]})"));
  test.cut = draw.has("byte-by-byte", Odds::often) ? Cut::bytes : Cut::words;
  for (const auto& text : {rule.fits, rule.breaks})
    test.speeches.push_back({"assistant", fmt::format("{}<{};", opening, text)});
  return {{}, [test](Visit& visit) { play_grammar(visit, test); }};
}

Trial chat_schema_trial(Draw& draw) {
  const SchemaSample sample = draw_schema(draw);
  const Json format = {{"type", "json_schema"},
                       {"json_schema", {{"name", "form"}, {"schema", sample.schema}}}};
  if (draw.has("response-format")) return trial_for(draw, sample, {Api::chat, {{"response_format", format}}});
  return trial_for(draw, sample,
                   {pick_api(draw, std::array{Api::chat, Api::messages, Api::responses}, Odds::rare),
                    {{"tools", Json::array({function_tool("save", sample.schema)})}}});
}

}  // namespace bracket::fuzz
