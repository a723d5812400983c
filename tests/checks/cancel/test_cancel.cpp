#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a slot that stays busy is a regression, unless both waits lie close to the limit") {
  const auto change = [](double old_s, double new_s) {
    const auto wait = [](double seconds) {
      return StatedTries{{"decode", Outcome::pass, {{"wait_s", seconds}, {"allowed_s", 2}}}};
    };
    return FirstTries("cancel", wait(old_s), wait(new_s)).change("decode");
  };
  CHECK(change(0.1, 1.5) == Change::both_pass);
  CHECK(change(0.1, 5) == Change::regressed);
  CHECK(change(1.9, 2.1) == Change::both_pass);
  CHECK(change(5, 0.1) == Change::fixed);
  CHECK(change(5, 6) == Change::both_fail);
}
