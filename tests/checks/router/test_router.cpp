#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a router regresses by losing a model or by a far slower switch, and not by gaining one") {
  const auto tries = [](const Strings& models, double switch_s) {
    const auto facts = [](const Strings& listed, double seconds) {
      return StatedTries{
          {"list", Outcome::pass, {{"models", listed}, {"tried", listed}, {"switch_s", seconds}}}};
    };
    return FirstTries("router", facts({"a", "b"}, 2), facts(models, switch_s));
  };
  CHECK_FALSE(tries({"a", "b", "c"}, 4).blocks());
  CHECK(tries({"a"}, 2).change("list") == Change::regressed);
  CHECK(tries({"a", "b"}, 6).change("switch-time") == Change::regressed);
}
