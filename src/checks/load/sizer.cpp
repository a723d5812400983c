#include "checks/load/sizer.hpp"

#include "harness/prompt_frame.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_sample_bytes = 1000;
constexpr int k_tries = 3;

}  // namespace

Sizer::Sizer(const CheckContext& context, Arm& arm, const PromptName& sample)
    : m_arm(arm), m_corpus(context.inputs.corpus) {
  try {
    m_template_tokens = PromptFrame(arm, {}).tokens("a");
    m_is_exact = true;
    return;
  } catch (const ApiError& error) {
    if (error.transport != Transport::complete) throw;
  }
  const std::string prose = PromptText(sample, m_corpus).with_body(k_sample_bytes);
  const auto bare = count_by_usage("a");
  const auto whole = bare ? count_by_usage(prose) : std::nullopt;
  m_is_guessed = !bare || !whole || *whole <= *bare;
  if (m_is_guessed) return;
  m_template_tokens = *bare;
  m_bytes_per_token = static_cast<double>(prose.size()) / (*whole - *bare);
}

std::optional<int> Sizer::count_by_usage(const std::string& text) {
  for (int i = 0; i < k_tries && m_arm.is_up(); ++i) {
    const Reply reply =
        Client{m_arm, Phase::sizing}.chat({.messages = {{"user", text}}}, static_cast<int>(text.size()));
    if (reply.ok() || reply.prompt_tokens) return reply.prompt_tokens;
  }
  return std::nullopt;
}

std::string Sizer::text(const PromptName& name, const std::vector<Message>& before, int total) {
  PromptText prompt(name, m_corpus);
  double bytes =
      m_bytes_per_token * (total - m_template_tokens) - static_cast<double>(prompt.with_body(0).size());
  for (const auto& message : before) bytes -= static_cast<double>(message.content.size());
  const auto guess = static_cast<std::size_t>(std::max(bytes, 1.0));
  if (!m_is_exact) return prompt.with_body(guess);

  const PromptFrame frame(m_arm, {.messages = before});
  SizedPrompt sized = size_prompt(prompt, total, guess,
                                  [&](std::string content) { return frame.tokens(std::move(content)); });
  if (before.empty())
    m_bytes_per_token = static_cast<double>(sized.text.size()) / std::max(total - m_template_tokens, 1);
  return std::move(sized.text);
}

}  // namespace bracket
