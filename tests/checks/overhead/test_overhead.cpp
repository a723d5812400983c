#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a feature has regressed if its ratio to plain decoding has risen, and it is slower for that") {
  const auto change = [](double plain_ms, double with_ms, int streams = 1) {
    const auto timed = [](double plain, double with, int count) {
      return StatedTries{
          {"grammar", Outcome::pass, {{"plain_ms", plain}, {"with_ms", with}, {"streams", count}}}};
    };
    return FirstTries("overhead", timed(10, 12, 1), timed(plain_ms, with_ms, streams)).change("grammar");
  };
  CHECK(change(10, 30) == Change::regressed);
  CHECK(change(10, 15) == Change::both_pass);
  CHECK(change(30, 36) == Change::both_pass);  // a busy host
  CHECK(change(5, 12) == Change::both_pass);   // only plain decoding is faster
  CHECK(change(10, 30, 4) == Change::not_testable);
}
