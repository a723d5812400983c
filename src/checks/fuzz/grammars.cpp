// The scripted model says a value that fits a generated schema, and then one that does not.
#include "checks/fuzz/schemas.hpp"
#include "checks/fuzz/speech.hpp"

namespace bracket::fuzz {
namespace {

struct GrammarCase {
  Api api = Api::completion;
  Json fields;
  std::vector<Message> speeches;  // the one that fits comes first
};

// Nothing when it could not be asked for.
std::optional<Answer> have_said(Visit& visit, const GrammarCase& test, std::size_t place, bool is_fenced) {
  Message message = test.speeches[place];
  if (is_fenced) message.content = fmt::format("```json\n{}\n```", message.content);
  const auto speech = speech_of(visit, test.api, message, place);
  const auto chat = speech ? asking_for(visit, *speech, Cut::words, test.fields) : std::nullopt;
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
  if (!answer || !answer->is_ok) return;
  if (!visit.expect_equal(law_name(Law::allows), value_of(fitting), value_in(*answer, fitting)))
    return visit.keep_broken();
  if (test.speeches.size() == 1) return;
  // What follows a token that the grammar forbids is noise, which a server may refuse.
  const Seen before = visit.set_aside();
  const Message& breaking = test.speeches[1];
  const auto forbidden =
      have_said(visit, test, 1, visit.facts.fences_json && test.fields.contains("response_format"));
  visit.put_back(before);
  if (forbidden)
    visit.note(law_name(Law::forbids),
               !forbidden->is_ok || value_in(*forbidden, breaking) != value_of(breaking),
               "a value that fits the schema", value_of(breaking));
}

Trial trial_for(const SchemaSample& sample, GrammarCase test) {
  const bool is_call = test.fields.contains("tools");
  for (const auto& value : {std::optional(sample.fits), sample.breaks}) {
    if (value)
      test.speeches.push_back(
          is_call ? Message{.role = "assistant", .calls = {{"call00001", "save", to_text(*value)}}}
                  : Message{"assistant", to_text(*value)});
  }
  return {is_chat(test.api) ? test.speeches : std::vector<Message>(),
          [test](Visit& visit) { play_grammar(visit, test); }};
}

}  // namespace

Trial schema_trial(Draw& draw) {
  const SchemaSample sample = draw_schema(draw);
  return trial_for(sample, {Api::completion, {{"json_schema", sample.schema}}});
}

Trial chat_schema_trial(Draw& draw) {
  const SchemaSample sample = draw_schema(draw);
  const Json format = {{"type", "json_schema"},
                       {"json_schema", {{"name", "form"}, {"schema", sample.schema}}}};
  if (draw.has("response-format")) return trial_for(sample, {Api::chat, {{"response_format", format}}});
  return trial_for(sample, {pick_api(draw, {Api::chat, Api::messages, Api::responses}, Odds::rare),
                            {{"tools", Json::array({function_tool("save", sample.schema)})}}});
}

}  // namespace bracket::fuzz
