#include "checks/spec/draft_totals.hpp"

#include <cmath>

namespace bracket {

void DraftTotals::add(const Sample& sample) {
  const Drafting& details = sample.drafting.value();
  const DraftCounts counts = sample.drafts();
  ++requests;
  drafting += counts.drafted > 0 ? 1 : 0;
  looping += details.loops ? 1 : 0;
  logged += details.logged ? 1 : 0;
  drafted += counts.drafted;
  accepted += counts.accepted;
  reply_drafted += sample.drafted;
  reply_accepted += sample.accepted;
  log_drafted += details.logged.value_or(DraftCounts()).drafted;
  log_accepted += details.logged.value_or(DraftCounts()).accepted;
  tokens += sample.predicted_n - 1;
  steps += sample.steps();
  decode_ms += sample.predicted_ms;
  longest_gap_ms = std::max(longest_gap_ms, details.longest_gap_ms);
  // Some builds count a last step that the limit cut short, so a little over a whole number is that number.
  depth = std::max({depth, static_cast<int>(std::ceil(1.0 * counts.drafted / (sample.steps() + 1))),
                    static_cast<int>(details.by_position.size())});
  if (details.by_position.empty()) return;
  accepted_by_position.resize(std::max(accepted_by_position.size(), details.by_position.size()));
  for (std::size_t i = 0; i < details.by_position.size(); ++i)
    accepted_by_position[i] += details.by_position[i] * sample.steps();
  steps_with_positions += sample.steps();
}

std::optional<double> DraftTotals::acceptance_pct() const {
  if (drafted == 0) return std::nullopt;
  return 100.0 * static_cast<double>(accepted) / static_cast<double>(drafted);
}

std::vector<double> DraftTotals::by_position_pct() const {
  std::vector<double> shares = accepted_by_position;
  for (double& share : shares) share *= 100 / steps_with_positions;
  return shares;
}

}  // namespace bracket
