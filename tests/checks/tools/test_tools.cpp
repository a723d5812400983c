#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a call that the model gets wrong anyway still shows a server that breaks on it") {
  using enum Outcome;
  const auto change = [](const std::vector<Outcome>& on_old, const std::vector<Outcome>& on_new) {
    const auto stated = [](Outcome outcome) { return StatedTry{"get-time", outcome}; };
    return FirstTries("tools", mapped(on_old, stated), mapped(on_new, stated)).change("get-time");
  };
  CHECK(change({pass}, {no_call}) == Change::regressed);
  CHECK(change({wrong_value}, {no_call}) == Change::both_fail);
  CHECK(change({wrong_value}, {http_error}) == Change::regressed);
  // One slip of the model on old is not called a fix.
  CHECK(change({no_call}, {pass}) == Change::both_pass);
  CHECK(change({no_call, no_call}, {pass, pass}) == Change::fixed);
}
