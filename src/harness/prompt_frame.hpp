#pragma once

#include "harness/exchange.hpp"

namespace bracket {

// What the server's chat template puts around a last user message. The template is applied once, not for
// every guess at that message's length; a reply's own count shows if that misled.
class PromptFrame {
 public:
  // `request` holds the messages before that one. Throws ApiError.
  PromptFrame(Arm& arm, ChatRequest request) : m_arm(&arm) {
    request.messages.push_back({"user", std::string(k_placeholder)});
    m_text = Client{arm, Phase::sizing}.apply_template(request);
  }

  // Of the whole prompt with this message in it. Throws RunError.
  int tokens(std::string message) const {
    const auto at = m_text.rfind(k_placeholder);
    if (at == std::string::npos)
      throw RunError("the server's chat template leaves the user's text out of the prompt");
    message.insert(0, m_text, 0, at).append(m_text, at + k_placeholder.size());
    return static_cast<int>(Client{*m_arm, Phase::sizing}.tokenize(std::move(message), true).size());
  }

 private:
  static constexpr std::string_view k_placeholder = "Xyzzy";

  Arm* m_arm;
  std::string m_text;
};

}  // namespace bracket
