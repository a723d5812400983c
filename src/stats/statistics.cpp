#include "stats/statistics.hpp"

#include <algorithm>
#include <boost/math/distributions/hypergeometric.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <numeric>

namespace bracket {

double mean(const std::vector<double>& values) {
  return values.empty()
             ? 0
             : std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double robust_deviation(std::vector<double> centred) {
  for (double& value : centred) value = std::abs(value);
  return 1.4826 * median(std::move(centred));
}

double t_critical(double level, double degrees_of_freedom) {
  using Quick = boost::math::policies::policy<boost::math::policies::promote_double<false>,
                                              boost::math::policies::digits10<8>>;
  return quantile(
      complement(boost::math::students_t_distribution<double, Quick>(degrees_of_freedom), level / 2));
}

double fisher_excess(Tally suspect, Tally other) {
  const int hits = suspect.hits + other.hits;
  if (suspect.hits <= std::max(0, hits - other.tries)) return 1;
  const boost::math::hypergeometric_distribution<double> draws(
      static_cast<unsigned>(hits), static_cast<unsigned>(suspect.tries),
      static_cast<unsigned>(suspect.tries + other.tries));
  return cdf(complement(draws, static_cast<unsigned>(suspect.hits - 1)));
}

}  // namespace bracket
