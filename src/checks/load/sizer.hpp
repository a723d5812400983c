#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/context.hpp"
#include "llama/requests/prompt.hpp"

namespace bracket {

// Makes prompts of a length, as well as the server allows: by its tokenizer, or else by what it counts for
// two samples, or else by a rule of thumb.
class Sizer {
 public:
  Sizer(const CheckContext& context, Arm& arm, const PromptName& sample);

  // The text of a last message that brings the whole prompt to `total` tokens. Throws RunError.
  std::string text(const PromptName& name, const std::vector<Message>& before, int total);

  bool is_exact() const { return m_is_exact; }
  bool is_guessed() const { return m_is_guessed; }
  int template_tokens() const { return m_template_tokens; }

 private:
  std::optional<int> count_by_usage(const std::string& text);

  Arm& m_arm;

  std::string_view m_corpus;
  bool m_is_exact = false;
  bool m_is_guessed = false;
  int m_template_tokens = 0;
  double m_bytes_per_token = 4.5;
};

}  // namespace bracket
