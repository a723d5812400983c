#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a model that loses its codes on both sides does not hide a build that has lost its words") {
  const auto tries = [](const char* new_kind) {
    const auto failing = [](const char* kind) {
      return std::vector<Json>(1, {{"check", "recall"},
                                   {"name", "codes"},
                                   {"showing", "fails"},
                                   {"problem", "any words"},
                                   {"problem_kind", kind}});
    };
    return FirstTries("recall", {{"observation", failing("lost_code"), failing(new_kind)}});
  };
  CHECK(tries("lost_code").change("codes") == Change::not_testable);
  CHECK(tries("lost_code").verdict() == Verdict::pass);
  CHECK(tries("wordless").change("legible-reply") == Change::regressed);
}
