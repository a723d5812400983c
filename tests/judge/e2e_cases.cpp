#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("an accepted case stops failing the run and stays visible") {
  CHECK(compare_sims("", "--sim-cache off", "--checks cache --accept other").code == 1);
  const ToolRun outcome = compare_sims("", "--sim-cache off", "--checks cache --accept cache:next-*");
  CHECK(outcome.code == 0);
  CHECK(outcome.test_case("cache", "next-turn").at("accepted") == true);
  detail(outcome, "cache", "next-turn", "regressed");
  CHECK_HAS(string_at(outcome.json(), "reason"), "1 accepted case");
}

TEST_CASE("the first screen leads with what broke and keeps the rest behind -v") {
  const Workspace workspace;
  const ToolRun outcome = workspace.run({"compare", "--old", workspace.sim(), "--new",
                                         workspace.sim("--sim-cache off --sim-fault retype"), "-m",
                                         workspace.model(), "-n", "64", "--brackets", "1", "--out", "run"});
  CHECK(outcome.out.find("Newly broken") < outcome.out.find("prefill t/s"));
  CHECK(split(outcome.out, '\n').size() < 60);
  CHECK_FALSE(contains(outcome.out, "tokens read again"));
  CHECK_HAS(workspace.run({"report", "run", "-v"}).out, "tokens read again");
  CHECK_HAS(read_file(workspace.path("run/report.md"), 1U << 20U).value_or(""), "tokens read again");
}

TEST_CASE("real builds that refuse a removed flag or a bare -fa regress") {
  CHECK_HAS(detail(compare_real(8646, 9222, "--checks cache", "json-calls", " --draft-max 4"), "launch",
                   "start", "regressed"),
            "does not start");
  CHECK_HAS(compare_real(5649, 6441, "--checks cache", "json-calls", " -fa").findings("launch_failed"),
            "-fa on or -fa off");
}

TEST_CASE("real 9222 against itself changes nothing five times over (long)") {
  for (int run = 0; run < 5; ++run) {
    const ToolRun outcome = compare_real(9222, 9222, "--checks api,recall,cache,memory",
                                         run % 2 == 0 ? "thinking" : "json-calls");
    CHECK(outcome.code == 0);
    // Random weights can take dictation, and answer no question.
    detail(outcome, "recall", "concurrent-dictation", "both_pass");
    CHECK_HAS(outcome.reason(), "recall cases");
    CHECK_HAS(outcome.reason(), "; not tested: ");
    CHECK(outcome.findings("setting_changed") == "");
    const Json report = outcome.json();
    CHECK(report.at("cases").size() > 80);
    for (const auto& result : report.at("cases"))
      CHECK_MESSAGE(is_one_of(string_at(result, "change"), {"both_pass", "both_fail", "not_testable"}),
                    to_text(result));
    detail(outcome, "recall", "codes", "not_testable");
  }
}
