#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a parser's cases count only where some side reads the plain control call") {
  const auto tries = [](const char* control, const char* on_old, const char* on_new) {
    const auto trial = [](const char* name, const char* outcome) {
      return Json{{"check", "parser"}, {"name", name}, {"judgement", {{"outcome", outcome}}}};
    };
    return FirstTries("parser", {{"trial",
                                  {trial("control", control), trial("unicode", on_old)},
                                  {trial("control", control), trial("unicode", on_new)}}});
  };
  CHECK(tries("pass", "pass", "retyped").change("unicode") == Change::regressed);
  CHECK(tries("pass", "vetoed", "pass").change("unicode") == Change::fixed);
  CHECK(tries("no_call", "pass", "retyped").change("control") == Change::not_testable);
  CHECK(tries("no_call", "pass", "retyped").verdict() == Verdict::pass);
}
