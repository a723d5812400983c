#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("reading a whole conversation again is a regression, and a good part of it a change") {
  const auto change = [](int on_old, int on_new) {
    const auto turn = [](int reread) {
      return StatedTries{{"next-turn", Outcome::pass, {{"known_tokens", 1000}, {"reread_tokens", reread}}}};
    };
    return FirstTries("cache", turn(on_old), turn(on_new)).change("next-turn");
  };
  CHECK(change(0, 200) == Change::both_pass);
  CHECK(change(0, 500) == Change::changed);
  CHECK(change(0, 900) == Change::regressed);
  CHECK(change(1000, 0) == Change::fixed);
  CHECK(change(1000, 950) == Change::both_fail);
}
