#include "analysis/noise.hpp"

#include <numbers>

#include "analysis/statistics.hpp"

namespace bracket {

double level_of(const ArmReadings& arm) {
  std::vector<double> values;
  values.reserve(arm.readings.size());
  for (const auto& reading : arm.readings) values.push_back(reading.value);
  return median(std::move(values));
}

double request_noise(std::span<const ArmReadings> arms) {
  std::vector<double> differences;
  for (const auto& arm : arms) {
    for (std::size_t i = 1; i < arm.readings.size(); ++i) {
      differences.push_back(arm.readings[i].value - arm.readings[i - 1].value);
      if (i > 1) differences.push_back(arm.readings[i].value - arm.readings[i - 2].value);
    }
  }
  return robust_deviation(std::move(differences)) / std::numbers::sqrt2;
}

double median_variance(std::size_t count) {
  const auto n = static_cast<double>(count);
  // Within 3% of the exact values for normal noise: 0.449 at 3, 0.298 at 4, 0.287 at 5.
  return count <= 2 ? 1 / n : std::numbers::pi / 2 / (n + (count % 2 == 1 ? 0.5 : 1.3));
}

}  // namespace bracket
