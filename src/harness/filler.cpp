#include "harness/filler.hpp"

#include "harness/exchange.hpp"
#include "llama/requests/prose.hpp"

namespace bracket {

Filler::Filler(const CheckContext& context, Arm& arm)
    : m_seed(context.plan().seed + 1'000'003 * static_cast<std::uint64_t>(context.try_number()) +
             (arm.side->url ? context.run().manifest.salt + static_cast<std::uint64_t>(arm.launch) : 0)),
      m_context_size(arm.props.context) {
  try {
    const std::string sample = text("sample", 4000);
    const auto tokens = Client{arm, Phase::sizing}.tokenize(sample, false);
    if (!tokens.empty())
      m_bytes_per_token = static_cast<double>(sample.size()) / static_cast<double>(tokens.size());
  } catch (const ApiError&) {
    return;  // the usual figure will do
  }
}

std::string Filler::text(const std::string& id, int tokens) const {
  Random random(m_seed, id);
  const auto size = static_cast<std::size_t>(m_bytes_per_token * tokens);
  std::string prose =
      opener(random.below(opener_count())) + " " + std::to_string(random.below(1'000'000)) + ". ";
  append_prose(prose, size, random);
  prose.resize(std::min(prose.rfind(' ', size), prose.size()));
  return prose + ".";
}

int Filler::at_most(int wanted, double share) const {
  return m_context_size > 0 ? std::min(wanted, static_cast<int>(share * m_context_size)) : wanted;
}

}  // namespace bracket
