#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a parser's cases count only where some side reads the plain control call") {
  using enum Outcome;
  const auto tries = [](Outcome control, Outcome on_old, Outcome on_new) {
    return FirstTries("parser", {{"control", control}, {"unicode", on_old}},
                      {{"control", control}, {"unicode", on_new}});
  };
  CHECK(tries(pass, pass, retyped).change("unicode") == Change::regressed);
  CHECK(tries(pass, vetoed, pass).change("unicode") == Change::fixed);
  CHECK(tries(no_call, pass, retyped).change("control") == Change::not_testable);
  CHECK_FALSE(tries(no_call, pass, retyped).blocks());
}
