#include "llama/requests/prompt.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/files.hpp"
#include "llama/requests/prose.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_largest_corpus = 64U << 20U;
constexpr std::size_t k_most_bytes_per_token = 64;

struct Guess {
  std::size_t size = 0;
  int tokens = 0;
};

std::size_t next_size(const Guess& under, const std::optional<Guess>& over, int tokens, int attempt) {
  if (!over) {
    const double per_token = static_cast<double>(under.size) / std::max(under.tokens, 1);
    return under.size + static_cast<std::size_t>(std::max(per_token, 1.0) * (tokens - under.tokens) * 1.02) +
           1;
  }
  // Interpolation is quick on even text; halving now and then bounds it on uneven text.
  const double share =
      attempt % 4 == 3 ? 0.5 : (tokens - under.tokens) / static_cast<double>(over->tokens - under.tokens);
  const auto step = static_cast<std::size_t>(share * static_cast<double>(over->size - under.size));
  return std::clamp(under.size + step, under.size + 1, over->size - 1);
}

}  // namespace

std::string load_corpus(const std::string& path) {
  std::string text = read_text_file(path, "--corpus", k_largest_corpus);
  const std::string_view content = trim(text);
  if (content.empty()) throw InputError("--corpus '{}' is empty; give a file with text in it", path);
  text.erase(static_cast<std::size_t>(content.data() - text.data()) + content.size());
  text.erase(0, static_cast<std::size_t>(content.data() - text.data()));
  return text;
}

PromptText::PromptText(const PromptName& name, std::string_view corpus, std::string request)
    : m_random(name.seed, name.id), m_corpus(corpus), m_request("\n\n" + std::move(request)) {
  // There are only so many first words, so a number follows.
  m_opening = fmt::format("{} {}\n", opener(name.opener), 100'000 + m_random.below(900'000));
  if (corpus.empty()) return;
  const std::size_t from = utf8_floor(corpus, m_random.below(corpus.size()));
  const std::size_t space = corpus.substr(from, 200).find_first_of(" \n");
  m_start = space == std::string_view::npos ? from : from + space + 1;
}

std::string PromptText::with_body(std::size_t size) {
  const std::size_t needed = size + 4;  // to see where the last character ends
  if (m_corpus.empty()) append_prose(m_body, needed, m_random);
  while (m_body.size() < needed) {
    const std::string_view piece = m_corpus.substr(m_start, needed - m_body.size());
    m_body += piece;
    m_start += piece.size();
    if (m_start < m_corpus.size()) continue;
    m_body += "\n\n";  // a short corpus goes round again
    m_start = 0;
  }
  std::string text;
  text.reserve(m_opening.size() + size + m_request.size() + 128);  // with room for codes
  text.append(m_opening).append(m_body, 0, utf8_floor(m_body, size));
  if (m_codes) text = plant(std::move(text), *m_codes);
  text += m_request;
  return text;
}

void PromptText::hide(const Codes& codes) {
  m_codes = codes;
  m_request = fmt::format("\n{} Then write more.", k_ask_for_codes);
}

SizedPrompt size_prompt(PromptText& prompt, int tokens, std::size_t first_guess, const TokenCounter& count) {
  const int close_enough = tokens - tokens / 1000;
  const std::size_t largest = k_most_bytes_per_token * static_cast<std::size_t>(tokens);
  Guess under;
  std::optional<Guess> over;
  std::size_t size = first_guess;
  for (int attempt = 0; attempt < 60; ++attempt) {
    const Guess guess{size, count(prompt.with_body(size))};
    if (guess.tokens > tokens)
      over = guess;
    else
      under = guess;
    if (under.tokens >= close_enough || (over && over->size <= under.size + 1) || under.size == largest)
      break;
    size = std::min(next_size(under, over, tokens, attempt), largest);
  }
  if (under.tokens == 0 && over)
    throw RunError(
        "a prompt of {} tokens cannot be made: the chat template and the opening take {}; give a larger size",
        tokens, over->tokens);
  // One character can be several tokens, so the last few are made up with letters.
  SizedPrompt sized{prompt.with_body(under.size), under.tokens, under.size};
  for (int attempt = 0; attempt < 8 && sized.tokens < close_enough; ++attempt) {
    std::string longer = sized.text;
    longer.insert(longer.size() - prompt.request_size(), attempt % 2 == 0 ? " a" : ".");
    if (const int now = count(longer); now <= tokens) sized = {std::move(longer), now, under.size};
  }
  if (tokens - sized.tokens > std::max(tokens / 100, 1))
    throw RunError(
        "a prompt of {} tokens cannot be made: the server's tokenizer counts {} for the nearest text", tokens,
        sized.tokens);
  return sized;
}

}  // namespace bracket
