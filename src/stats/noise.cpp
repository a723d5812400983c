#include "stats/noise.hpp"

#include <cmath>
#include <numbers>

#include "base/lists.hpp"

namespace bracket {

// Nearly as precise as the mean, and as hard to upset as the median.
double level_of(const ArmReadings& arm, double request_noise) {
  auto values = mapped(arm.readings, [&](const auto& reading) { return reading.value; });
  const double centre = median(values);
  std::erase_if(values, [&](double value) { return std::abs(value - centre) > 3 * request_noise; });
  return values.empty() ? centre : mean(values);
}

double outlier_limit(double variance, std::size_t degrees_of_freedom, std::size_t count) {
  constexpr double k_wrongly_set_aside = 0.005;
  return t_critical(k_wrongly_set_aside / static_cast<double>(count),
                    static_cast<double>(degrees_of_freedom)) *
         std::sqrt(variance);
}

bool keep_to_one_side(Tally bad_old, Tally bad_new) {
  return std::min(fisher_excess(bad_old, bad_new), fisher_excess(bad_new, bad_old)) < 0.05;
}

void weigh_stalls(Stalls& stalls) {
  stalls.counted = std::min(fisher_excess(stalls.on_new, stalls.on_old),
                            fisher_excess(stalls.on_old, stalls.on_new)) < 0.0002;
}

// A doubt only costs more brackets, so it takes little to raise one at first, and more as they add up.
bool is_unsteady(const Stalls& stalls, int bad_old, int bad_new, int brackets) {
  const bool stalls_lean = stalls.on_new.hits >= 2 && stalls.cost > 0.01 &&
                           fisher_excess(stalls.on_new, stalls.on_old) < 0.3 / std::max(brackets, 2);
  // One gross stall may be all that a short run sees of a slow tail, so it takes many more requests to
  // dismiss.
  constexpr int k_dismissing_requests = 25;
  const bool has_tail = stalls.gross_on_old == 0 &&
                        stalls.gross_on_new >= (stalls.on_new.tries < k_dismissing_requests ? 1 : 2);
  return ((stalls_lean || has_tail) && !stalls.counted) || (bad_new >= 2 && bad_old == 0);
}

double request_noise(std::span<const ArmReadings> arms) {
  if (!arms.empty() && arms.front().request_noise) return *arms.front().request_noise;
  std::vector<double> differences;
  for (const auto& arm : arms) {
    for (std::size_t i = 1; i < arm.readings.size(); ++i) {
      differences.push_back(arm.readings[i].value - arm.readings[i - 1].value);
      if (i > 1) differences.push_back(arm.readings[i].value - arm.readings[i - 2].value);
    }
  }
  return robust_deviation(std::move(differences)) / std::numbers::sqrt2;
}

}  // namespace bracket
