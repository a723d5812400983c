#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a model that loses its codes on both sides does not hide a build that has lost its words") {
  const auto tries = [](Outcome on_new) {
    return FirstTries("recall", {{"codes", Outcome::lost_code}}, {{"codes", on_new}});
  };
  CHECK(tries(Outcome::lost_code).change("codes") == Change::not_testable);
  CHECK_FALSE(tries(Outcome::lost_code).blocks());
  CHECK(tries(Outcome::wordless).change("legible-reply") == Change::regressed);
}
