// Sampled replies: one seed gives one text, and every other seed and choice another.
#include <ranges>

#include "checks/fuzz/clients.hpp"

namespace bracket::fuzz {
namespace {

constexpr std::size_t k_words = 10;
constexpr int k_drawn = 9;  // so two replies are equal by chance once in 10^9

struct SeedCase {
  Api api = Api::completion;
  int choices = 1;
  std::string second;  // how the second request differs from the first
  Json fields;

  int replies() const { return choices * (fields.contains("prompt") ? 2 : 1); }
};

// A few words become equally likely. Their logits are far apart, so that rounding cannot change their order.
Json even_odds(Visit& visit) {
  std::vector<int> words;
  for (const int token : visit.prose()) {
    if (words.size() < k_words) add_once(words, token);
  }
  Json bias = Json::array();
  for (const int token : words) bias.push_back({token, 100 * (bias.size() + 1)});
  return {
      {"logit_bias", bias}, {"samplers", {"top_k", "temperature"}}, {"top_k", k_words}, {"temperature", 1e7}};
}

Strings texts_of(const Answer& answer, int choices) {
  Strings texts;
  for (int i = 0; i < choices; ++i) {
    const Answer one = choices == 1 ? answer : answer.choice(i);
    texts.push_back(one.reasoning + one.content);
  }
  return texts;
}

void expect_each_choice_to_finish(Visit& visit, const Answer& answer, int choices) {
  Strings finished;
  for (const Json& document : answer.documents()) {
    if (member(document, "stop") == true) finished.push_back(to_text(member(document, "index")));
    for (const Json& it : member(document, "choices")) {
      if (!string_at(it, "finish_reason").empty()) finished.push_back(to_text(member(it, "index")));
    }
  }
  std::ranges::sort(finished);
  const auto all = mapped(std::views::iota(0, choices), [](int it) { return std::to_string(it); });
  visit.expect_equal(law_name(Law::choices), join(all, ", "), join(finished, ", "));
}

void play_seeds(Visit& visit, const SeedCase& test) {
  Request request = in_api(test.api, greedy_chat("Name a colour.", k_drawn));
  request.body.update(even_odds(visit));
  request.body.update(test.fields);
  if (test.choices > 1) request.body["n"] = test.choices;
  Request other = request;
  other.body.update({{"seed", 7}, {"n", 1}});
  const Answer first = visit.send(request);
  if (test.second == "other-seed") request.body["seed"] = 99;
  if (test.second == "after-another") visit.send(other);
  request.body["stream"] = test.second == "streamed";
  const Answer second =
      test.second == "beside-another" ? visit.send_at_once({other, request})[1] : visit.send(request);
  if (!first.is_ok || !second.is_ok) return;
  const Strings texts = texts_of(first, test.replies());
  const Strings again = texts_of(second, test.replies());
  if (test.replies() > 1) expect_each_choice_to_finish(visit, second, test.replies());
  if (has(texts, "")) return;
  if (test.choices > 1)
    visit.note(law_name(Law::seed, "equal-choices"), texts[0] != texts[1], "two texts", texts[0]);
  if (test.second == "other-seed" || request.body.at("seed") == -1)
    visit.note(law_name(Law::seed, "always-the-same"), texts[0] != again[0], "two texts", texts[0]);
  else
    visit.expect_equal(law_name(Law::seed, "not-repeatable"), join(texts, " | "), join(again, " | "));
}

}  // namespace

Trial seed_trial(Draw& draw) {
  SeedCase test{pick_api(draw, std::array{Api::completion, Api::chat, Api::completions}),
                draw.number("choices", {"1", "2", "3"}, Odds::often),
                draw.one_of("second", {"same", "streamed", "other-seed", "after-another", "beside-another"},
                            Odds::always)};
  test.fields = {{"seed", std::stoll(draw.one_of("seed", {"42", "-1", "0", "4000000000"}))}};
  if (!is_chat(test.api) && draw.has("two-prompts")) test.fields["prompt"] = Json::array({"Red", "Blue"});
  return {{}, [test](Visit& visit) { play_seeds(visit, test); }};
}

}  // namespace bracket::fuzz
