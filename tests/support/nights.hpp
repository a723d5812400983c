#pragma once

#include <cmath>
#include <functional>
#include <numbers>
#include <vector>

#include "base/random.hpp"

namespace bracket::test {

// Log values with this shape and normal noise. One night in twenty is also 15% slow.
inline std::vector<double> noisy_nights(std::uint64_t seed, int count, double noise,
                                        const std::function<double(int)>& shape) {
  Random random(seed);
  std::vector<double> values;
  values.reserve(static_cast<std::size_t>(count));
  for (int night = 0; night < count; ++night) {
    const double radius = std::sqrt(-2 * std::log1p(-random.uniform()));
    const double normal = radius * std::cos(2 * std::numbers::pi * random.uniform());
    values.push_back(shape(night) + noise * normal - (random.below(20) == 0 ? 0.15 : 0));
  }
  return values;
}

}  // namespace bracket::test
