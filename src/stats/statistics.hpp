#pragma once

#include <vector>

namespace bracket {

// These give 0 for no values.
double mean(const std::vector<double>& values);
double median(std::vector<double> values);

// The standard deviation that the typical size of these zero-centred values implies. Outliers do not move it.
double robust_deviation(std::vector<double> centred);

// Student's t beyond which lies `level` of the distribution, both tails together.
double t_critical(double level, double degrees_of_freedom);

struct Tally {
  int hits = 0;
  int tries = 0;
};

// One-sided Fisher exact test: the chance that `suspect` gets so many of the hits if both rates are equal.
double fisher_excess(Tally suspect, Tally other);

}  // namespace bracket
