#pragma once

#include <algorithm>
#include <cstddef>

#include "stats/evidence.hpp"

// What the two kinds of evidence share.
namespace bracket {

// An arm is suspect from this many robust deviations out, and never for less than k_least_outlier.
constexpr double k_suspect_deviations = 3.5;
constexpr double k_least_outlier = 0.02;
// At most one in this many of a side's arms is set aside.
constexpr std::size_t k_arms_per_outlier = 4;

// How far out one of `count` values must lie to be set aside, given the variance of the others.
double outlier_limit(double variance, std::size_t degrees_of_freedom, std::size_t count);

// A request this far behind its like is a stall.
inline bool is_stall(double behind, double deviation) {
  return behind > std::max(3 * deviation, k_least_outlier);
}

constexpr double k_gross_stall = 1.1;

// Sets `counted`, once the tallies are in.
void weigh_stalls(Stalls& stalls);
// `bad_old` and `bad_new` count the arms that were set aside as slow.
bool is_unsteady(const Stalls& stalls, int bad_old, int bad_new, int brackets);

// Bad arms that keep to one side are that side's doing, and stay in.
bool keep_to_one_side(Tally bad_old, Tally bad_new);

}  // namespace bracket
