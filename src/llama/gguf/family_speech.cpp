#include "llama/gguf/family_speech.hpp"

#include "base/lists.hpp"

namespace bracket {
namespace {

constexpr const char* k_thought = "They want a short answer so I should keep to plain words";
constexpr const char* k_answer =
    "Rivers carry salt from rocks into the sea where water leaves and minerals stay behind";
constexpr std::size_t k_ramble_words = 150;

using Tokens = std::vector<int>;

class SpeechWriter {
 public:
  SpeechWriter(const Strings& prose, const std::string& controls, const std::string& markers) {
    Vocabulary& vocabulary = m_speech.vocabulary;
    vocabulary.add("<unk>", TokenType::unknown);
    vocabulary.add_bytes();
    Strings said = split(fmt::format("{} {}", k_thought, k_answer), ' ');
    Strings words = said;
    append(words, prose);
    vocabulary.add_words(words);
    for (const auto& it : controls.empty() ? Strings() : split(controls, ' '))
      vocabulary.add(it, TokenType::control);
    for (const auto& it : markers.empty() ? Strings() : split(markers, ' '))
      vocabulary.add(it, TokenType::user_defined);
    for (const auto& word : prose) {
      if (m_ramble.size() < k_ramble_words && !has(said, word)) add_once(m_ramble, id("\u2581" + word));
    }
    chain({m_ramble, {m_ramble.front()}});
  }

  FamilySpeech harmony() {
    // One token each, since <|channel|> can have only one successor.
    const int answers = add("<|start|>assistant<|channel|>final<|message|>");
    const int thinks_again = add("<|end|><|start|>assistant<|channel|>analysis<|message|>");
    chain({{id("<|channel|>"), id("analysis"), id("<|message|>")},
           words(k_thought),
           {id("<|end|>"), answers},
           words(k_answer),
           {id("<|return|>")}});
    chain({{thinks_again, m_ramble.front()}});
    m_speech.links.push_back({id("<|channel|>"), id("final"), true});
    chain({{id("final"), id("<|message|>")}});
    return finish(id("<|startoftext|>"), id("<|channel|>"), thinks_again, id("<|return|>"));
  }

  // With thinking off, the prompt ends in the blank line behind </think>.
  FamilySpeech qwen() {
    chain({words(k_thought), {id("</think>"), id("\n\n")}, words(k_answer), {id("<|im_end|>")}});
    return finish(id("<|endoftext|>"), words(k_thought).front(), m_ramble.front(), id("<|im_end|>"));
  }

  FamilySpeech gemma() {
    const int closes_again = add("<channel|>.");
    chain({{id("<|channel>"), id("thought")},
           words(k_thought),
           {id("<channel|>")},
           words(k_answer),
           {id("<turn|>")}});
    chain({{closes_again, m_ramble.front()}});
    return finish(id("<bos>"), id("<|channel>"), closes_again, id("<turn|>"));
  }

  // Two tokens with one text abort the server as it loads.
  FamilySpeech in_dialect(const Dialect& dialect, const std::string& opening) {
    const auto add_new = [&](const std::string& text, TokenType type) {
      if (!text.empty() && is_utf8(text) && !has(m_speech.vocabulary.texts, text))
        m_speech.vocabulary.add(text, type);
      return id(text);
    };
    for (const auto& it : dialect.endings) add_new(it, TokenType::control);
    m_speech.bos = add_new(dialect.bos, TokenType::control);
    m_speech.eos = id(dialect.endings.front());
    for (const auto& it : dialect.markers) add_new(it.text, it.type);
    m_speech.opening = opening.empty() ? m_ramble.front() : add_new(opening, TokenType::normal);
    if (!opening.empty()) chain({{m_speech.opening, m_ramble.front()}});
    return std::move(m_speech);
  }

 private:
  int id(const std::string& text) const {
    const Strings& texts = m_speech.vocabulary.texts;
    return static_cast<int>(std::ranges::find(texts, text) - texts.begin());
  }

  int add(const std::string& text) { return m_speech.vocabulary.add(text, TokenType::normal); }

  Tokens words(const char* text) const {
    return mapped(split(text, ' '), [&](const std::string& it) { return id("\u2581" + it); });
  }

  void chain(const std::vector<Tokens>& parts) {
    Tokens tokens;
    for (const Tokens& part : parts) append(tokens, part);
    for (std::size_t i = 1; i < tokens.size(); ++i) m_speech.links.push_back({tokens[i - 1], tokens[i]});
  }

  FamilySpeech finish(int bos, int opening, int past_the_end, int eos) {
    m_speech.links.push_back({words(k_answer).back(), past_the_end, true});
    m_speech.bos = bos;
    m_speech.eos = eos;
    m_speech.opening = opening;
    return std::move(m_speech);
  }

  FamilySpeech m_speech;
  Tokens m_ramble;  // a ring
};

}  // namespace

const char* template_name(Family family) {
  return family == Family::harmony ? "harmony" : family == Family::window ? "gemma" : "qwen";
}

FamilySpeech speech_of(const StandInModel& model) {
  return SpeechWriter(model.words, "", "").in_dialect(model.dialect, model.answer_opening);
}

FamilySpeech speech_of(const FamilyModel& model) {
  if (model.family == Family::harmony)
    return SpeechWriter(model.words,
                        "<|startoftext|> <|endoftext|> <|return|> <|call|> <|start|> <|end|> <|message|> "
                        "<|channel|> <|constrain|>",
                        "analysis final")
        .harmony();
  if (model.family == Family::window)
    return SpeechWriter(model.words, "<bos> <eos> <turn|> <|turn> <|tool_response>",
                        "<|channel> <channel|> <|tool_call> <tool_call|> <|think|> <|\"|> <|tool> <tool|> "
                        "<tool_response|> thought")
        .gemma();
  return SpeechWriter(model.words, "<|endoftext|> <|im_start|> <|im_end|>",
                      "<think> </think> <tool_call> </tool_call> \n\n")
      .qwen();
}

}  // namespace bracket
