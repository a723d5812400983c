#include "data/reason.hpp"

#include "base/lists.hpp"

namespace bracket {

Verdict verdict_of(Effect effect) {
  if (effect <= Effect::caveat) return Verdict::pass;
  if (effect == Effect::inconclusive) return Verdict::inconclusive;
  return effect == Effect::regression ? Verdict::regression : Verdict::error;
}

// What is wrong with the baseline spoils every comparison with it.
Reasons reasons_against(const Reasons& reasons, const std::string& side, const std::string& baseline,
                        const std::string& model) {
  Reasons against = filtered(reasons, [&](const Reason& it) {
    return it.effect >= Effect::caveat && (it.side == side || it.side == baseline) &&
           (model.empty() || it.model.empty() || it.model == model);
  });
  std::ranges::stable_sort(against, std::greater(),
                           [](const Reason& it) { return std::pair(it.effect, it.harm); });
  return against;
}

Verdict verdict_of(const Reasons& reasons, Policy policy) {
  Effect worst = Effect::summary;
  for (const Reason& it : reasons) {
    if (policy == Policy::every_side_must_pass || it.side.empty()) worst = std::max(worst, it.effect);
  }
  return verdict_of(worst);
}

}  // namespace bracket
