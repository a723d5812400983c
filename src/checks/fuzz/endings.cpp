// Where a reply must end: at an end token, and at the end of the context.
#include "checks/fuzz/clients.hpp"
#include "llama/command_line/server_flags.hpp"

namespace bracket::fuzz {
namespace {

struct EndCase {
  Api api = Api::completion;
  std::size_t place = 0;  // among the model's end tokens
  Json fields;
};

// The model wants to say the end token, and else a letter.
void play_end_token(Visit& visit, const EndCase& test) {
  constexpr int k_limit = 3;
  const Strings& endings = visit.player->model().dialect().endings;
  if (test.place >= endings.size()) return;
  Json chat = greedy_chat("Hi", k_limit);
  chat["logit_bias"] = Json::array({{visit.token_of(endings[test.place]), 1000}, {visit.token_of("a"), 500}});
  chat.update(test.fields);
  const Answer answer = visit.send(in_api(test.api, chat));
  if (answer.is_ok)
    visit.expect_equal(law_name(Law::end_token), std::string(chat.at("ignore_eos") ? k_limit : 0, 'a'),
                       answer.content);
}

struct ContextCase {
  Api api = Api::chat;
  int over = 0;  // tokens beyond the context
  int reply = 0;
  bool is_streamed = false;
};

// A raw prompt has just that many tokens, and a chat its template's on top.
void play_context(Visit& visit, const ContextCase& test) {
  const int tokens = visit.arm.props.context + test.over;
  if (visit.arm.props.context == 0) return;
  Json chat = greedy_chat(join(Strings(static_cast<std::size_t>(tokens), k_one_carrier), ""), test.reply);
  chat["stream"] = test.is_streamed;
  if (test.reply > 2 && !is_chat(test.api)) chat["logit_bias"] = Json::array({{visit.token_of("a"), 1000}});
  const Answer answer = visit.send(in_api(test.api, chat));
  // Whoever turns the shift on counts on it.
  if (has_flag(visit.arm.side->command.args, {"--context-shift"}) && visit.arm.is_up())
    visit.note(law_name(Law::effect, "context-shift"), answer.is_ok, "an answer, as --context-shift is on",
               answer.shape.error_text);
}

}  // namespace

Trial end_token_trial(Draw& draw) {
  const EndCase test{
      pick_api(draw, std::array{Api::completion, Api::completions}, Odds::usual),
      static_cast<std::size_t>(draw.number("end-token", {"1", "2", "3", "4"}, Odds::always) - 1),
      {{"ignore_eos", draw.has("ignore-eos", Odds::always)}, {"stream", draw.has("streamed")}}};
  return {{}, [test](Visit& visit) { play_end_token(visit, test); }};
}

Trial context_trial(Draw& draw) {
  ContextCase test{pick_api(draw, k_all_apis)};
  test.over = draw.number("tokens-over", {"100", "1", "0", "-1", "-4"}, Odds::usual);
  test.reply = test.over < 0 && draw.has("reply-overflows", Odds::always) ? 12 : 2;
  test.is_streamed = draw.has("streamed", Odds::always);
  return {{}, [test](Visit& visit) { play_context(visit, test); }};
}

}  // namespace bracket::fuzz
