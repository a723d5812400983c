#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a call that the model gets wrong anyway still shows a server that breaks on it") {
  const auto change = [](const Words& on_old, const Words& on_new) {
    const auto trial = [](const std::string& outcome) {
      return Json{{"check", "tools"}, {"name", "get-time"}, {"judgement", {{"outcome", outcome}}}};
    };
    return FirstTries("tools", {{"trial", mapped(on_old, trial), mapped(on_new, trial)}}).change("get-time");
  };
  CHECK(change({"pass"}, {"no_call"}) == Change::regressed);
  CHECK(change({"wrong_value"}, {"no_call"}) == Change::both_fail);
  CHECK(change({"wrong_value"}, {"http_error"}) == Change::regressed);
  // One slip of the model on old is not called a fix.
  CHECK(change({"no_call"}, {"pass"}) == Change::both_pass);
  CHECK(change({"no_call", "no_call"}, {"pass", "pass"}) == Change::fixed);
}
