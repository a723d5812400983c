// Conversations with pictures, on the stand-in's tiny projector. Each picture must reach the model, and none
// may be taken from the cache for another.
#include "checks/fuzz/clients.hpp"
#include "llama/media/media.hpp"

namespace bracket::fuzz {
namespace {

struct PictureCase {
  Api api = Api::chat;
  Picture picture;
  std::string place;
  int others = 0;  // pictures ahead of it
  bool follows_text = false;
  bool is_streamed = false;
};

// Without a colour, the one picture is left out.
Json chat_with(const PictureCase& test, std::optional<Colour> colour) {
  Json parts = Json::array();
  for (int i = 0; i < test.others; ++i) parts.push_back(picture_part({40 + 8 * i, 40, k_green}));
  if (Picture own = test.picture; colour) {
    own.background = *colour;
    parts.push_back(picture_part(own));
  }
  parts.insert(test.follows_text ? parts.begin() : parts.end(), text_part("What is this?"));
  Json chat = greedy_chat(parts, 3);
  Json& messages = chat["messages"];
  if (test.place == "earlier-turn") {
    messages.push_back(chat_message("assistant", "A square."));
    messages.push_back(chat_message("user", "And its colour?"));
  } else if (test.place == "later-turn") {
    messages.insert(messages.begin(),
                    {chat_message("user", Json::array({picture_part({48, 48, k_white}), text_part("Look.")})),
                     chat_message("assistant", "I see.")});
  }
  return chat;
}

// Of the likeliest tokens at each place of the reply, but for the first, which the stand-in is sure of.
std::vector<double> odds_in(const Answer& answer) {
  std::vector<double> odds;
  const Json reply = answer.json();
  for (const Json& token : member(member(first_choice(reply), "logprobs"), "content")) {
    for (const Json& it : member(token, "top_logprobs")) odds.push_back(number_at(it, "logprob").value_or(0));
  }
  return odds;
}

double distance(const std::vector<double>& one, const std::vector<double>& other) {
  double sum = 0;
  for (std::size_t i = 0; i < std::min(one.size(), other.size()); ++i) sum += std::abs(one[i] - other[i]);
  return sum;
}

void expect_own_picture(Visit& visit, const PictureCase& test) {
  const auto odds_for = [&](const Colour& colour, bool uses_cache) {
    Json chat = chat_with(test, colour);
    chat.update({{"logprobs", true}, {"top_logprobs", 8}, {"cache_prompt", uses_cache}, {"id_slot", 0}});
    return odds_in(visit.post(k_chat_path, std::move(chat)));
  };
  const auto red = odds_for(k_red, false);
  const auto cached_blue = odds_for(k_blue, true);
  const auto blue = odds_for(k_blue, false);
  if (red.empty() || red.size() != blue.size() || red.size() != cached_blue.size()) return;
  const double apart = distance(red, blue);
  visit.note(law_name(Law::sees), apart > 0, "other probabilities for a blue picture than for a red one",
             "the very same");
  constexpr double k_clearly_apart = 0.2;
  if (apart > k_clearly_apart)
    visit.note(law_name(Law::same_answer), distance(cached_blue, blue) < distance(cached_blue, red),
               "the probabilities for the blue picture", "those for the red one before it");
}

void play_pictures(Visit& visit, const PictureCase& test) {
  if (!has(visit.arm.props.media.value_or(Strings()), "images")) return;
  Json chat = chat_with(test, k_red);
  const Answer without = visit.send(in_api(test.api, chat_with(test, std::nullopt)));
  const Answer with = visit.send(in_api(test.api, chat));
  if (!with.is_ok) return;
  if (without.is_ok && with.prompt_tokens && without.prompt_tokens)
    visit.note(law_name(Law::sees, "tokens"), with.prompt_tokens > without.prompt_tokens,
               "a longer prompt than without the picture", counted(*with.prompt_tokens, "token"));
  chat["stream"] = true;
  if (test.is_streamed) visit.send(in_api(test.api, chat));
  if (test.api == Api::chat && test.picture.format != PictureFormat::grey_png)
    expect_own_picture(visit, test);
}

}  // namespace

Trial picture_trial(Draw& draw) {
  PictureCase test{pick_api(draw, std::array{Api::chat, Api::messages, Api::responses}, Odds::usual)};
  const Strings size = split(
      draw.one_of("size", {"64x64", "1x1", "2x3", "63x65", "700x5", "3x700", "640x480"}, Odds::often), 'x');
  test.picture = {.width = std::stoi(size[0]),
                  .height = std::stoi(size[1]),
                  .format = draw.pick<PictureFormat>("format", {{"png", PictureFormat::png},
                                                                {"jpeg", PictureFormat::jpeg},
                                                                {"alpha", PictureFormat::png_with_alpha},
                                                                {"grey", PictureFormat::grey_png}})};
  test.place = draw.one_of("place", {"question", "earlier-turn", "later-turn"}, Odds::often);
  test.others = draw.number("other-pictures", {"0", "1", "2", "9"});
  test.follows_text = draw.has("text-first");
  test.is_streamed = draw.has("streamed");
  return {{}, [test](Visit& visit) { play_pictures(visit, test); }};
}

}  // namespace bracket::fuzz
