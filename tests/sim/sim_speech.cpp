#include "sim_speech.hpp"

#include "base/random.hpp"
#include "base/text.hpp"
#include "llama/requests/prose.hpp"

namespace {

std::vector<std::string> codes_in(const std::string& prompt) {
  constexpr std::string_view k_lead = "door code is";
  std::vector<std::string> codes;
  for (auto at = prompt.find(k_lead); at != std::string::npos; at = prompt.find(k_lead, at + 1))
    codes.push_back(prompt.substr(at + k_lead.size(), 6));
  return codes;
}

}  // namespace

std::vector<std::string> speak(const std::string& prompt, const SpeechSettings& settings) {
  const std::string& style = settings.style;
  std::vector<std::string> words = codes_in(prompt);
  constexpr std::string_view k_question = "two or three sentences,";
  const auto asked_at = prompt.find(k_question);
  const bool is_short = !words.empty() || asked_at != std::string::npos;
  if (asked_at != std::string::npos && style != "off-topic" && style != "same") {
    const auto from = asked_at + k_question.size();
    for (const auto& word : bracket::split(prompt.substr(from + 1, prompt.find('?', from) - from - 1), ' '))
      words.push_back(" " + std::string(word));
  }
  if (style == "untrained" || style == "gibberish" || style == "loop") words.clear();
  if (style == "forgets" && settings.prompt_tokens > 3000 && words.size() == 3)
    words.erase(words.begin() + 1);
  if (style == "mixes" && settings.prompt_tokens < 400 && !words.empty())
    words = codes_in(settings.earlier_prompt);
  if (style == "bad-restore" && bracket::contains(prompt, "One moment.")) words.clear();

  const bool rambles =
      settings.is_forced || !is_short || style == "rambles" || style == "loop" || style == "gibberish";
  const auto length =
      static_cast<std::size_t>(style == "ends" && !settings.is_forced
                                   ? 0
                                   : std::min(settings.max_tokens, rambles ? settings.max_tokens : 30));
  bracket::Random random(1, style == "same" ? "" : prompt);
  while (words.size() < length) {
    words.push_back(style == "loop"         ? " word"
                    : style == "gibberish"  ? " x" + std::to_string(random.below(100))
                    : words.size() % 4 == 3 ? " the"
                                            : " " + bracket::opener(random.below(bracket::opener_count())));
  }
  words.resize(length);
  return words;
}
