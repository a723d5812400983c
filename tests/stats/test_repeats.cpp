#include "base/random.hpp"
#include "stats/repeats.hpp"
#include "support/fixtures.hpp"

using namespace bracket;

namespace {

// New, old, and both once more, as the scheduler launches them.
Repeats settle(double old_rate, double new_rate, std::uint64_t seed, int suspects = 1, bool has_time = true) {
  Random random(seed);
  Repeats repeats{.suspects = suspects};
  const auto try_once = [&](Tally& tally, double rate) {
    ++tally.tries;
    tally.hits += random.uniform() < rate ? 1 : 0;
  };
  for (int round = 0; round < 2; ++round) {
    while (wants_new_again(repeats, has_time)) try_once(repeats.on_new, new_rate);
    while (wants_old_again(repeats, has_time)) try_once(repeats.on_old, old_rate);
  }
  return repeats;
}

int count_in_1000(double old_rate, double new_rate, Repeated outcome) {
  int count = 0;
  for (std::uint64_t seed = 0; seed < 1000; ++seed)
    count += outcome_of(settle(old_rate, new_rate, seed)) == outcome ? 1 : 0;
  return count;
}

}  // namespace

TEST_CASE("a certain fault takes four tries a side, and more when many cases are suspect") {
  for (const auto& [suspects, tries] : {std::pair(1, 4), {4, 5}, {60, 7}}) {
    const Repeats repeats = settle(0, 1, 1, suspects, false);
    CHECK(outcome_of(repeats) == Repeated::only_on_new);
    CHECK(repeats.on_new.tries == tries);
    CHECK(repeats.on_old.tries == tries);
  }
}

TEST_CASE("a failure that never comes back needs no baseline") {
  const Repeats repeats = settle(0, 0, 1);
  CHECK(outcome_of(repeats) == Repeated::never);
  CHECK(repeats.on_new.tries == 20);
  CHECK(repeats.on_old.tries == 0);
  CHECK(outcome_of({}) == Repeated::unclear);
}

TEST_CASE("a fault of one try in four is found, and so is one that old has half as often") {
  CHECK(count_in_1000(0, 0.25, Repeated::only_on_new) >= 960);
  CHECK(count_in_1000(0.5, 1, Repeated::only_on_new) >= 950);
  CHECK(count_in_1000(0, 0.08, Repeated::unclear) >= 600);
}

TEST_CASE("sides that fail equally often are blamed in under 1% of runs") {
  for (const double rate : {0.02, 0.1, 0.3, 0.5, 0.8}) {
    // The first tries must have disagreed, too.
    CHECK(count_in_1000(rate, rate, Repeated::only_on_new) * rate * (1 - rate) <= 5);
  }
}
