#include <cmath>
#include <numbers>
#include <numeric>

#include "base/lists.hpp"
#include "stats/noise.hpp"

namespace bracket {
namespace {

struct Round {
  int old_launch = 0;
  int new_launch = 0;
  double old_level = 0;
  double ratio = 0;  // the typical log ratio of its pairs
  double floor = 0;
  std::vector<double> pairs;
};

std::vector<double> pair_ratios(const ArmReadings& old_arm, const ArmReadings& new_arm) {
  std::vector<double> ratios;
  auto partner = old_arm.readings.begin();
  for (const auto& reading : new_arm.readings) {
    while (partner != old_arm.readings.end() && partner->repetition < reading.repetition) ++partner;
    if (partner != old_arm.readings.end() && partner->repetition == reading.repetition)
      ratios.push_back(reading.value - partner->value);
  }
  return ratios;
}

Stalls find_stalls(const std::vector<Round>& rounds, double pair_noise) {
  Stalls stalls;
  for (const auto& round : rounds) {
    const double centre = median(round.pairs);
    for (const double ratio : round.pairs) {
      ++stalls.on_old.tries;
      ++stalls.on_new.tries;
      if (std::abs(ratio - centre) > k_gross_stall)
        ++(ratio < centre ? stalls.gross_on_new : stalls.gross_on_old);
      if (!is_stall(std::abs(ratio - centre), pair_noise)) continue;
      ++(ratio < centre ? stalls.on_new : stalls.on_old).hits;
      stalls.cost += centre - ratio;
    }
  }
  stalls.cost /= std::max(stalls.on_new.tries, 1);
  weigh_stalls(stalls);
  return stalls;
}

std::vector<Round> make_rounds(std::span<const ArmReadings> arms, double request_noise, Stalls& stalls) {
  std::vector<Round> rounds;
  std::vector<double> deviations;
  for (std::size_t i = 1; i < arms.size(); ++i) {
    if (arms[i].bracket != arms[i - 1].bracket) continue;
    const ArmReadings& old_arm = arms[i].is_new ? arms[i - 1] : arms[i];
    const ArmReadings& new_arm = arms[i].is_new ? arms[i] : arms[i - 1];
    const auto ratios = pair_ratios(old_arm, new_arm);
    if (ratios.empty()) continue;
    rounds.push_back({old_arm.launch, new_arm.launch, level_of(old_arm, request_noise), 0, 0, ratios});
    for (std::size_t j = 1; j < ratios.size(); ++j) deviations.push_back(ratios[j] - ratios[j - 1]);
  }
  const double pair_noise = robust_deviation(std::move(deviations)) / std::numbers::sqrt2;
  // Stalls on one side would swell that figure, and so hide themselves. Half the pairs lie closer than this.
  std::vector<double> offsets;
  for (const auto& round : rounds) {
    const double centre = median(round.pairs);
    for (const double ratio : round.pairs) offsets.push_back(ratio - centre);
  }
  stalls = find_stalls(rounds, std::min(pair_noise, 2 * robust_deviation(std::move(offsets))));
  for (auto& round : rounds) {
    // On a shared host most pairs agree closely and the rest are far out, which suits the median best.
    round.ratio = stalls.counted ? mean(round.pairs) : median(round.pairs);
    round.floor = std::max(pair_noise * pair_noise, 2 * arms.front().text_variance) /
                  static_cast<double>(round.pairs.size());
  }
  return rounds;
}

// A round in which one side had an unlucky launch.
void set_outliers_aside(std::vector<Round>& rounds, Evidence& evidence) {
  evidence.unsteady = is_unsteady(evidence.stalls, 0, 0, static_cast<int>(rounds.size()));
  auto ratios = mapped(rounds, [&](const auto& round) { return round.ratio; });
  const double centre = median(ratios);
  for (double& ratio : ratios) ratio -= centre;
  const double deviation = robust_deviation(ratios);
  const double floor = rounds.empty() ? 0 : rounds.front().floor;
  double limit = std::max(k_suspect_deviations * std::max(deviation, std::sqrt(floor)), k_least_outlier);
  std::erase_if(ratios, [&](double ratio) { return std::abs(ratio) > limit; });
  if (ratios.size() < 3 || ratios.size() == rounds.size()) return;
  const double variance = std::inner_product(ratios.begin(), ratios.end(), ratios.begin(), 0.0) /
                          static_cast<double>(ratios.size() - 1);
  limit = std::max(limit, outlier_limit(std::max(variance, floor), ratios.size() - 1, rounds.size()));
  const auto is_outlier = [&](const Round& round) { return std::abs(round.ratio - centre) > limit; };
  std::map<int, double> launches;
  Tally old_slow{0, static_cast<int>(rounds.size())};
  Tally new_slow = old_slow;
  for (const auto& round : rounds) {
    if (!is_outlier(round)) continue;
    launches[round.ratio < centre ? round.new_launch : round.old_launch] = -std::abs(round.ratio - centre);
    ++(round.ratio < centre ? new_slow : old_slow).hits;
  }
  if (keep_to_one_side(old_slow, new_slow) ||
      static_cast<std::size_t>(std::max(old_slow.hits, new_slow.hits)) > rounds.size() / k_arms_per_outlier)
    return;
  evidence.unsteady = is_unsteady(evidence.stalls, old_slow.hits, new_slow.hits, new_slow.tries);
  evidence.set_aside = launches;
  std::erase_if(rounds, is_outlier);
}

}  // namespace

Evidence paired_evidence(std::span<const ArmReadings> arms) {
  Evidence evidence;
  evidence.request_noise = request_noise(arms);
  std::vector<Round> rounds = make_rounds(arms, evidence.request_noise, evidence.stalls);
  set_outliers_aside(rounds, evidence);
  if (rounds.empty()) return evidence;
  const auto count = static_cast<double>(rounds.size());
  double old_rate = 0;
  double delta = 0;
  for (const auto& round : rounds) {
    old_rate += std::exp(round.old_level) / count;
    delta += round.ratio / count;
    evidence.floor += round.floor / count;
  }
  evidence.brackets = static_cast<int>(rounds.size());
  evidence.old_level = std::log(old_rate);
  evidence.new_level = evidence.old_level + delta;

  // A round is the difference of two launches, so it counts as two arms of half its variance.
  evidence.weight = 2 / count;
  evidence.floor /= 2;
  evidence.degrees_of_freedom = count - 1;
  for (const auto& round : rounds) {
    evidence.residuals[round.old_launch] = round.ratio - delta;
    evidence.spread += std::pow(round.ratio - delta, 2) / std::max(count - 1, 1.0) / 2;
  }
  return evidence;
}

}  // namespace bracket
