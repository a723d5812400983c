#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a cache that is lost only with tools is found by the coding session") {
  const ToolRun outcome = compare_real_proxied("uncached-with-tools", "--checks agent", 8192);
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "agent", "coding/cache", "regressed"), "tokens again");
  detail(outcome, "agent", "coding/errors", "both_pass");
  detail(outcome, "agent", "coding/tool-calls", "not_testable");
  const Json rows = outcome.json().at("agent");
  CHECK(rows.at(0).at("reread_pct") < 20);
  CHECK(rows.at(1).at("reread_pct") == 100);
  CHECK(rows.at(0).at("turns").at(0).at("first_token_ms") > 0);
}

TEST_CASE("the coding session shrinks to the context, or says that it cannot") {
  const ToolRun outcome = compare_real_proxied("sound", "--checks agent", 512);
  CHECK_HAS(detail(outcome, "agent", "coding/errors", "not_testable"), "needs a context of about");
}
