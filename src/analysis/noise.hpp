#pragma once

#include <cstddef>
#include <span>

#include "analysis/evidence.hpp"

// What the two kinds of evidence share.
namespace bracket {

// An arm is set aside only this many robust deviations out, and never for less than k_least_outlier.
constexpr double k_outlier_deviations = 4.5;
constexpr double k_least_outlier = 0.02;
// And at most one in this many of a side's arms.
constexpr std::size_t k_arms_per_outlier = 4;

// The standard deviation of a request around its own arm, which a few disturbed requests do not move.
double request_noise(std::span<const ArmReadings> arms);

// The variance of the median of so many values of variance 1.
double median_variance(std::size_t count);

}  // namespace bracket
