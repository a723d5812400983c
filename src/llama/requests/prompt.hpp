#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/random.hpp"
#include "llama/requests/codes.hpp"

namespace bracket {

// The user's own text. Throws InputError.
std::string load_corpus(const std::string& path);

// Names one prompt. The same name gives the same text.
struct PromptName {
  std::uint64_t seed = 0;
  std::string id;
  std::size_t opener = 0;  // picks the first word, so that prompts to one server part at their first token
};

// One prompt at any length: an opening of its own, prose or a stretch of the corpus, and a request to go on.
class PromptText {
 public:
  // An empty corpus means generated prose.
  PromptText(const PromptName& name, std::string_view corpus, std::string request = "Write more.");

  // With about `size` bytes between the opening and the request.
  std::string with_body(std::size_t size);
  // From now on the text holds these, and asks for them.
  void hide(const Codes& codes);
  std::size_t request_size() const { return m_request.size(); }

 private:
  Random m_random;
  std::string_view m_corpus;
  std::size_t m_start = 0;  // where the corpus goes on
  std::string m_opening;
  std::string m_request;
  std::string m_body;
  std::optional<Codes> m_codes;
};

struct SizedPrompt {
  std::string text;
  int tokens = 0;
  std::size_t body_size = 0;
};

// The tokens that the server makes of a request with this text in it.
using TokenCounter = std::function<int(std::string text)>;

// Aims at `tokens` and never goes over: one token more can cost a whole extra batch. `first_guess` is a body
// size. Throws RunError when it cannot come within 1%.
SizedPrompt size_prompt(PromptText& prompt, int tokens, std::size_t first_guess, const TokenCounter& count);

}  // namespace bracket
