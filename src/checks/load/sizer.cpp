#include "checks/load/sizer.hpp"

#include "util/text.hpp"

namespace bracket {
namespace {

constexpr std::string_view k_placeholder = "Xyzzy";
constexpr std::size_t k_sample_bytes = 1000;
constexpr int k_tries = 3;

}  // namespace

Sizer::Sizer(const CheckContext& context, Arm& arm, const PromptName& sample)
    : m_arm(arm), m_limits(context.plan().limits), m_corpus(context.inputs.corpus) {
  try {
    m_template_tokens = count(replace_all(frame({}), k_placeholder, "a"));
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

std::string Sizer::frame(std::vector<Message> before) {
  before.push_back({"user", std::string(k_placeholder)});
  return apply_template(m_arm.server->endpoint(), {.messages = std::move(before)},
                        quick_call_limit_s(m_limits));
}

int Sizer::count(std::string prompt) {
  const double limit_s = quick_call_limit_s(m_limits, static_cast<int>(prompt.size()));
  return static_cast<int>(tokenize(m_arm.server->endpoint(), std::move(prompt), true, limit_s).size());
}

std::optional<int> Sizer::count_by_usage(const std::string& text) {
  for (int i = 0; i < k_tries && m_arm.is_up(); ++i) {
    const Reply reply = send(m_arm, {.messages = {{"user", text}}}, static_cast<int>(text.size()), m_limits);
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

  const std::string around = frame(before);
  const auto at = around.rfind(k_placeholder);
  if (at == std::string::npos)
    throw RunError("the server's chat template leaves the user's text out of the prompt");
  SizedPrompt sized = size_prompt(prompt, total, guess, [&](const std::string& content) {
    return count(std::string(around).replace(at, k_placeholder.size(), content));
  });
  if (before.empty())
    m_bytes_per_token = static_cast<double>(sized.text.size()) / std::max(total - m_template_tokens, 1);
  return std::move(sized.text);
}

}  // namespace bracket
