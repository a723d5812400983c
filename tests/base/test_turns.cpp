#include <doctest/doctest.h>

#include <latch>
#include <stdexcept>

#include "base/turns.hpp"

using namespace bracket;

TEST_CASE("jobs that take turns wait at the same time, and work one at a time") {
  constexpr int k_additions = 100'000;
  std::latch both_wait(2);
  int sum = 0;
  const auto job = [&] {
    {
      const Waiting waiting;
      both_wait.arrive_and_wait();
    }
    for (int i = 0; i < k_additions; ++i) ++sum;
  };
  take_turns({job, job});
  CHECK(sum == 2 * k_additions);
}

TEST_CASE("a job's exception is thrown on once the others have ended") {
  bool has_ended = false;
  CHECK_THROWS_AS(take_turns({[] { throw std::runtime_error("no"); }, [&] { has_ended = true; }}),
                  std::runtime_error);
  CHECK(has_ended);
}
