// A --budget that is given, and Ctrl-C. These look at what was run, and never at how long it took.
#include <csignal>
#include <set>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct SlowModel : Workspace {
  // Its tool cases alone take about half a minute a side.
  Words command(const Words& more, const std::string& new_flags = "") const {
    return Words{"compare",
                 "--old",
                 sim("--sim-decode 30"),
                 "--new",
                 sim("--sim-decode 30 -t 2 " + new_flags),
                 "-m",
                 model(),
                 "--out",
                 "run",
                 "-o",
                 "json"} +
           more;
  }

  // Each first try, as "side case variant".
  std::multiset<std::string> tried(const std::string& check) const {
    const auto launches = records("launch");
    std::multiset<std::string> all;
    for (const Json& it : tries(check))
      all.insert(fmt::format("{} {} {}", string_at(launches.at(it.at("launch")), "side"),
                             string_at(it, "name"), string_at(it, "variant")));
    return all;
  }
};

}  // namespace

TEST_CASE_FIXTURE(
    SlowModel,
    "a limit leaves cases out on both sides alike, and names them with the budget that they need") {
  const ToolRun outcome = run(command({"--checks", "tools", "--budget", "15s"}));
  CHECK(outcome.code == 0);
  CHECK_HAS(outcome.err, "this will end within 15 s");
  const Json left = outcome.json().at("not_tested").at(0);
  CHECK(left.at("reason") == "no time in the budget");
  CHECK(left.at("cases").size() + outcome.json().at("cases").size() == 23);
  CHECK_HAS(outcome.findings("out_of_time"), "--budget ");
  const auto all = tried("tools");
  for (const auto& it : all) CHECK(all.count("old" + it.substr(3)) == 1);
}

TEST_CASE_FIXTURE(SlowModel, "a limit that leaves no time for the core cases gives no pass") {
  for (const char* checks : {"recall,quality", "speed", "tools"}) {
    fs::remove_all(path("run"));
    const ToolRun outcome = run(command({"--checks", checks, "--budget", "0.2s"}));
    CHECK(outcome.code == 3);
    CHECK(outcome.effect_of(Ground::out_of_time) == "inconclusive");
    CHECK(outcome.json().at("card").at("works").at("answer") == "unknown");
  }
}

TEST_CASE_FIXTURE(Workspace, "a build that hangs until the limit is up does not pass a quick look") {
  const ToolRun outcome = run({"run", "quick", "--old", sim(), "--new", sim("--sim-fault hang"), "-m",
                               model(), "--checks", "recall,speed", "--budget", "20s", "-o", "json"});
  CHECK(outcome.code == 3);
  CHECK(outcome.effect_of(Ground::out_of_time) == "inconclusive");
}

TEST_CASE_FIXTURE(Workspace, "a build that is far slower does not pass for want of time to measure it") {
  const ToolRun outcome =
      run({"run", "quick", "--old", sim("--sim-decode 400"), "--new", sim("--sim-decode 100"), "-m", model(),
           "--checks", "recall,speed", "-n", "4k", "--budget", "20s", "-o", "json"});
  CHECK(outcome.code == 3);
  CHECK(outcome.effect_of(Ground::probably_slower) == "inconclusive");
  CHECK(outcome.json().at("card").at("works").at("answer") == "yes");
}

TEST_CASE_FIXTURE(Workspace, "a slow load may overrun the limit, and still leaves time to test") {
  const ToolRun outcome = run({"compare", "--old", sim("--sim-load 6"), "--new", sim("--sim-load 6 -t 2"),
                               "-m", model(), "--checks", "recall", "--budget", "8s", "-o", "json"});
  CHECK(outcome.code == 0);
  CHECK(outcome.test_case("recall", "natural-reply").at("change") == "both_pass");
}

TEST_CASE_FIXTURE(SlowModel, "Ctrl-C gives the verdict so far, and resume repeats no case") {
  const pid_t tool = start(command({"--case", "tools:string-*,tools:get-time"}));
  REQUIRE(eventually([&] { return tried("tools").contains("new get-time streamed"); }));
  kill(tool, SIGINT);
  const ToolRun stopped = finish(tool);
  CHECK(stopped.code == 3);
  CHECK(stopped.json().at("headline") == "stopped early; so far new works");
  CHECK(stopped.test_case("tools", "get-time").at("change") == "both_pass");

  const ToolRun resumed = run({"resume", "run", "-o", "json"});
  CHECK(resumed.code == 0);
  CHECK(resumed.json().at("not_tested").empty());
  const auto all = tried("tools");
  CHECK(all.size() == 4 * resumed.json().at("cases").size());
  for (const auto& it : all) CHECK(all.count(it) == 1);
}
