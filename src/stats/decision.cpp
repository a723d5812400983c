#include "stats/decision.hpp"

#include <cmath>

#include "base/lists.hpp"

namespace bracket {
namespace {

constexpr double k_false_alarms = 0.01;
constexpr double k_interval_misses = 0.05;
constexpr double k_most_brackets_foreseen = 1e6;

// An arm's variance, and how well it is known.
struct Noise {
  double variance = 0;
  double freedom = 0;

  double half_width(double level, double weight) const {
    return t_critical(level, freedom) * std::sqrt(variance * weight);
  }
};

// The share of a peer's scatter that is news to this cell. Cells that rise and fall together add nothing.
double independence(const Evidence& cell, const Evidence& peer) {
  double own = 0;
  double theirs = 0;
  double shared = 0;
  for (const auto& [launch, residual] : cell.residuals) {
    const auto other = peer.residuals.find(launch);
    if (other == peer.residuals.end()) continue;
    own += residual * residual;
    theirs += other->second * other->second;
    shared += residual * other->second;
  }
  return own * theirs > 0 ? std::max(1 - shared * shared / (own * theirs), 0.0) : 0;
}

// The cell's own scatter, blended with the launch noise of its peers.
Noise pooled_noise(const Evidence& cell, const std::vector<const Evidence*>& peers) {
  std::vector<double> launch_variances;
  double borrowed = 0;
  for (const Evidence* peer : peers) {
    if (peer->brackets < 2) continue;
    launch_variances.push_back(std::max(peer->spread - peer->floor, 0.0));
    borrowed += independence(cell, *peer) * peer->degrees_of_freedom / 2;
  }
  const double own = std::max(cell.spread, cell.floor);
  const double expected = cell.floor + median(launch_variances);
  borrowed = std::min(borrowed, cell.degrees_of_freedom + 2);
  // A cell that scatters more than its peers may simply be the noisy one, so then they count for less.
  if (own > expected) borrowed *= expected / own;
  const double freedom = cell.degrees_of_freedom + borrowed;
  return {(cell.degrees_of_freedom * own + borrowed * expected) / freedom, freedom};
}

double single_bracket_noise(const Evidence& cell, const std::vector<const Evidence*>& peers,
                            const Rules& rules) {
  std::vector<double> drifts = {cell.drift * cell.drift};
  std::vector<double> request_noises = {cell.request_noise};
  for (const Evidence* peer : peers) {
    if (!peer->has_lone_requests) drifts.push_back(peer->drift * peer->drift);
    request_noises.push_back(peer->request_noise);
  }
  return std::max({rules.assumed_noise, std::sqrt(mean(drifts)), cell.drift, 2 * mean(request_noises),
                   2 * cell.request_noise, 1.5 * std::sqrt(cell.floor)});
}

// A launch's luck moves all of its cells, so it cannot be large where none of them has moved.
double noise_by_agreement(const Evidence& cell, std::vector<const Evidence*> cells) {
  constexpr double k_least_noise = 0.005;
  cells.push_back(&cell);
  const auto drifts = mapped(cells, [](const Evidence* it) { return it->drift * it->drift / 2; });
  const auto deltas =
      mapped(cells, [](const Evidence* it) { return it->delta() * it->delta() / it->weight; });
  return std::max({k_least_noise, std::sqrt(mean(drifts)), std::sqrt(mean(deltas)), std::sqrt(cell.floor)});
}

// Looks close together see nearly the same data, so the price rises only with each doubling of the brackets.
double look_price(double brackets, const Rules& rules) {
  return rules.looks_again ? std::pow(std::max(std::log2(brackets) / 3, 1.0), 2) : 1;
}

double alarm_level(double brackets, const Rules& rules) {
  return k_false_alarms / std::max(rules.gated_cells, 1) / (rules.looks_again ? 7 : 1) /
         look_price(brackets, rules);
}

double interval_level(double brackets, const Rules& rules) {
  return k_interval_misses / (rules.looks_again ? 1.25 : 1) / look_price(brackets, rules);
}

// If the estimate and the noise stay as they are.
std::optional<double> brackets_needed(const Evidence& cell, double variance, const Rules& rules) {
  const double loss = std::log1p(-rules.margin_pct / 100);
  const bool looks_slower = cell.delta() < loss;
  const double distance = looks_slower ? -cell.delta() : cell.delta() - loss;
  const double freedom_per_bracket = cell.brackets > 1 ? (cell.degrees_of_freedom + 1) / cell.brackets : 1;
  double brackets = cell.brackets + 1;
  while (brackets < k_most_brackets_foreseen) {
    const Noise noise{variance, freedom_per_bracket * brackets};
    const double level = looks_slower ? alarm_level(brackets, rules) : interval_level(brackets, rules);
    if (noise.half_width(level, 2 / brackets) < distance) return brackets;
    brackets = std::ceil(brackets * 1.25);
  }
  return std::nullopt;
}

}  // namespace

Decision decide(const Evidence& cell, const std::vector<const Evidence*>& peers, const Rules& rules) {
  Decision decision;
  double alarm_width = 0;
  double variance = 0;
  if (cell.brackets == 1) {
    const double error = single_bracket_noise(cell, peers, rules) * std::sqrt(cell.weight);
    decision.half_width = 1.96 * error;
    if (rules.trusts_agreement && !peers.empty())
      decision.half_width =
          std::min(decision.half_width, 1.96 * noise_by_agreement(cell, peers) * std::sqrt(cell.weight));
    // A sweep has so many cells that one of them would pass three standard errors by chance.
    alarm_width = (3 + 0.7 * std::max(std::log(rules.gated_cells / 12.0), 0.0)) * error;
    variance = std::max(cell.floor, cell.drift * cell.drift / 2);
  } else {
    const Noise noise = pooled_noise(cell, peers);
    // With no peers to check it, a run most often stops just when its own scatter happens to look small.
    const double alone = peers.empty() && rules.looks_again ? 2 : 1;
    decision.half_width = noise.half_width(interval_level(cell.brackets, rules) / alone, cell.weight);
    // An alarm lies far out in the tail, where peers that only seem independent would mislead most, so it
    // rests on the cell's own degrees of freedom. Two brackets then see less than one, but for the cap.
    const double sure = Noise{noise.variance, cell.degrees_of_freedom}.half_width(
        alarm_level(cell.brackets, rules), cell.weight);
    alarm_width = std::max(
        decision.half_width,
        std::min(sure, 4 * std::max(single_bracket_noise(cell, peers, rules), 2 * std::sqrt(noise.variance)) *
                           std::sqrt(cell.weight)));
    variance = noise.variance;
  }

  const double loss = std::log1p(-rules.margin_pct / 100);
  const double gain = std::log1p(rules.margin_pct / 100);
  const double delta = cell.delta();
  decision.alarm_width = alarm_width;
  decision.arm_noise = std::sqrt(variance);
  decision.detectable = std::max(alarm_width, -loss);
  if (delta < -decision.detectable) {
    decision.verdict = CellVerdict::slower;
  } else if (cell.unsteady) {
    decision.brackets_needed = 2.0 * cell.brackets;
  } else if (delta > std::max(alarm_width, gain)) {
    decision.verdict = CellVerdict::faster;
  } else if (delta - decision.half_width > loss) {
    decision.verdict = CellVerdict::no_loss;
  } else {
    decision.brackets_needed = brackets_needed(cell, variance, rules);
  }
  const bool is_open =
      decision.verdict == CellVerdict::inconclusive || decision.verdict == CellVerdict::no_loss;
  if (is_open && std::abs(delta) > decision.half_width)
    decision.leans = delta < loss ? -1 : delta > gain ? 1 : 0;
  // People want to hear of a gain, so one that is likely but unproven is worth more brackets.
  decision.settled = decision.verdict != CellVerdict::inconclusive &&
                     (decision.verdict != CellVerdict::no_loss || delta <= gain);
  return decision;
}

}  // namespace bracket
