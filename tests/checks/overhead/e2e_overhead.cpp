#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a grammar that makes decoding far slower is a regression") {
  const ToolRun outcome = compare_real_proxied("grammar-slow", "--case overhead:grammar");
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "overhead", "grammar", "regressed"), "with a grammar");
  CHECK(outcome.json().at("card").at("speed").at("answer") == "slower");
}

TEST_CASE_FIXTURE(Workspace, "streams that are no longer batched are a regression") {
  const std::string flags = "-np 8 --sim-decode 100";
  const ToolRun outcome =
      run({"compare", "--old", proxied("sound", flags), "--new", proxied("streams-unbatched", flags), "-m",
           model(), "--case", "overhead:streams", "-o", "json"});
  CHECK_HAS(detail(outcome, "overhead", "streams", "regressed"), "with 8 streams at once");
}

TEST_CASE("a real server has every feature timed, with as many streams as it has slots") {
  const Json rows =
      compare_real(9222, 9222, "--checks overhead", "json-calls", " -np 3").json().at("overhead");
  REQUIRE(rows.size() == 8);
  for (const Json& it : rows) {
    CHECK(it.at("with_ms") > 0);
    CHECK(it.at("streams") == (it.at("case") == "streams" ? 3 : 1));
  }
}
