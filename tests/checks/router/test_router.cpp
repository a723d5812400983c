#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a router regresses by losing a model or by a far slower switch, and not by gaining one") {
  const auto tries = [](const Strings& models, double switch_s) {
    const auto facts = [](const Strings& listed, double seconds) {
      return std::vector<Json>(1, {{"models", listed}, {"tried", listed}, {"switch_s", seconds}});
    };
    return FirstTries("router", {{"router_facts", facts({"a", "b"}, 2), facts(models, switch_s)}});
  };
  CHECK(tries({"a", "b", "c"}, 4).verdict() == Verdict::pass);
  CHECK(tries({"a"}, 2).change("list") == Change::regressed);
  CHECK(tries({"a", "b"}, 6).change("switch-time") == Change::regressed);
}
