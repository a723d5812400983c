#include "stats/repeats.hpp"

#include <algorithm>
#include <cmath>

namespace bracket {
namespace {

constexpr int k_clearing_tries = 20;  // a fault of one try in four hides from this many 3 times in 1,000
constexpr int k_most_tries = 60;
constexpr double k_level = 0.004;  // for each of the two ways to be sure

// Equal sides fail n of n and none of n with a chance of at most 1 in 4^n.
int fewest_tries(const Repeats& repeats) {
  return static_cast<int>(std::ceil(std::log(repeats.suspects / k_level) / std::log(4.0)));
}

double rate_of(Tally tally) {
  return 1.0 * tally.hits / std::max(tally.tries, 1);
}

bool is_proven(const Repeats& repeats) {
  const auto& [on_old, on_new, suspects] = repeats;
  if (std::min(on_old.tries, on_new.tries) < fewest_tries(repeats)) return false;
  return (on_new.hits == on_new.tries && on_old.hits == 0) ||
         fisher_excess(on_new, on_old) < k_level / suspects;
}

bool is_hopeless(const Repeats& repeats) {
  return repeats.on_old.hits >= 3 && repeats.on_old.tries >= k_clearing_tries &&
         rate_of(repeats.on_old) >= 0.8 * rate_of(repeats.on_new);
}

bool is_open(const Repeats& repeats) {
  return !is_proven(repeats) && !is_hopeless(repeats);
}

}  // namespace

bool wants_new_again(const Repeats& repeats, bool has_time) {
  const auto& [hits, tries] = repeats.on_new;
  if (tries < fewest_tries(repeats)) return true;
  if (!has_time || tries >= k_most_tries) return false;
  if (hits == 0) return tries < k_clearing_tries;
  return (hits < tries || repeats.on_old.hits > 0) && is_open(repeats);
}

bool wants_old_again(const Repeats& repeats, bool has_time) {
  const int tries = repeats.on_old.tries;
  return repeats.on_new.hits > 0 &&
         (tries < fewest_tries(repeats) || (has_time && tries < k_most_tries && is_open(repeats)));
}

Repeated outcome_of(const Repeats& repeats) {
  const auto& [on_old, on_new, suspects] = repeats;
  if (is_proven(repeats)) return Repeated::only_on_new;
  if (on_new.hits == 0) return on_new.tries >= fewest_tries(repeats) ? Repeated::never : Repeated::unclear;
  const bool leans_worse = fisher_excess(on_new, on_old) < 0.05;
  return on_old.hits > 0 && !leans_worse ? Repeated::on_both : Repeated::unclear;
}

}  // namespace bracket
