#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("real 9222 without its prompt cache fails the cache check") {
  const ToolRun outcome =
      compare_real(9222, 9222, "--checks cache --new-args=--no-cache-prompt", "json-calls");
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "cache", "next-turn", "regressed"), "new reads 100% of the conversation again");
}

TEST_CASE("a count that leaves out cached tokens is told as that, not as a lost cache") {
  const ToolRun outcome = compare_proxied("cached-tokens-uncounted", "--checks cache");
  CHECK_HAS(detail(outcome, "cache", "next-turn", "regressed"), "usage.prompt_tokens fell from");
}
