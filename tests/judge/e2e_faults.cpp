#include <csignal>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE_FIXTURE(Workspace, "a new build that rejects a flag is a regression before anything is timed") {
  const ToolRun outcome = run(compare(sim(), sim("--draft-max 4")));
  CHECK(outcome.code == 1);
  CHECK(outcome.arms() == "");
  CHECK(outcome.test_case("launch", "start").at("change") == "regressed");
  const std::string said = outcome.findings("launch_failed");
  CHECK_HAS(said,
            "exited with code 1: error: invalid argument: --draft-max. Builds spell --draft-max differently. "
            "llama.cpp: --spec-draft-n-max");
  CHECK_HAS(said, "/run/logs/000-preflight-new.log\n");
  CHECK_HAS(said, "--draft-max 4 -m " + model());
}

TEST_CASE_FIXTURE(Workspace, "with no working old build there is nothing to compare") {
  const ToolRun only_new = run(compare(sim("--nope 1"), sim()));
  CHECK(only_new.code == 4);
  CHECK(only_new.test_case("launch", "start").at("change") == "fixed");
  fs::remove_all(path("run"));
  const ToolRun neither = run(compare(sim("--nope 1"), sim("--nope 1")));
  CHECK(neither.code == 4);
  CHECK(neither.test_case("launch", "start").at("change") == "both_fail");
}

TEST_CASE_FIXTURE(Workspace, "a server that never gets ready is given up on") {
  const ToolRun outcome =
      run({"doctor", sim("--sim-fault never-ready"), "--load-timeout", "1s", "-o", "json", "--out", "run"});
  CHECK(outcome.code == 1);
  CHECK_HAS(outcome.findings("launch_failed"), "not ready after 1.0 s (--load-timeout)");
}

TEST_CASE_FIXTURE(Workspace, "every fault is recorded and none passes") {
  struct Fault {
    const char* flags;
    int code_on_new;
    const char* finding;
    const char* says;
  };
  for (const Fault& fault : std::vector<Fault>{
           {"die", 1, "server_died", "(SIGABRT): sim.cpp:1: GGML_ASSERT(simulated) failed"},
           {"hang", 1, "server_died", "silent for 3.0 s in mid-reply"},
           {"early", 1, "request_failed", "ended early"},
           {"no-done", 1, "request_failed", "no [DONE]"},
           {"error", 1, "request_failed", "error inside a 200: Simulated"},
           {"huge", 1, "request_failed", "over the limit of 4 MiB"},
           {"endless", 1, "request_failed", "past the limit of"},
           {"truncate", 1, "truncated", "kept 100 of 200"},
           {"cache", 4, "cache_hit", "evaluated 4 of 200"},
           {"short", 4, "cut_short", "12 tokens of the 24"},
       }) {
    const std::string flags = fault.flags;
    CAPTURE(flags);
    for (const bool on_new : {true, false}) {
      fs::remove_all(path("run"));
      const std::string faulty = sim("--sim-fault " + flags);
      const ToolRun outcome = run(compare(on_new ? sim() : faulty, on_new ? faulty : sim()) +
                                  Words{"--timeout", flags == "hang" ? "3s" : "60s"});
      CHECK(outcome.code == (on_new ? fault.code_on_new : 4));
      CHECK_HAS(outcome.findings(fault.finding), fault.says);
      CHECK(outcome.cell("decode")[on_new ? "new" : "old"] == nullptr);
      CHECK_FALSE(contains(run({"report", "run"}).out, "\x1b"));
    }
  }
}

TEST_CASE_FIXTURE(Workspace, "a stream that breaks now and then is never a pass") {
  const ToolRun outcome = run(compare(sim(), sim("--sim-fault early --sim-every 3")));
  CHECK(outcome.code == 3);
  CHECK(outcome.cell("decode").at("verdict") == "no_loss");
}

TEST_CASE_FIXTURE(Workspace, "a depth that was read again is left out") {
  const ToolRun outcome = run(compare(sim(), sim("--sim-fault forgets")) + Words{"-d", "1k"});
  CHECK(outcome.code == 4);
  CHECK_HAS(outcome.findings("depth_missed"), "1024 should have been in its cache");
}

TEST_CASE_FIXTURE(Workspace, "time that the server does not count is a finding") {
  CHECK_HAS(
      run(compare(sim(), sim("--sim-fault queue")) + Words{"--brackets", "1"}).findings("clock_mismatch"),
      "new: prefill");
}

TEST_CASE_FIXTURE(Workspace, "a rebuild in mid-run is an error") {
  const std::string script =
      write_script(path("faulty/llama-server"), "echo '#' >> \"$0\"\nexec " + sim() + " \"$@\"").string();
  const ToolRun outcome = run(compare(sim(), script));
  CHECK(outcome.code == 4);
  CHECK_HAS(outcome.findings("build_changed"), "new's code changed");
}

TEST_CASE_FIXTURE(Workspace, "a side that only fails beside the other is not blamed") {
  const std::string script =
      write_script(
          path("faulty/llama-server"),
          fmt::format("[ -e {0} ] && {{ echo 'out of memory'; exit 1; }}\ntouch {0}\nexec {1} \"$@\"",
                      path("once"), sim()))
          .string();
  const ToolRun outcome = run(compare(sim(), script) + Words{"--interleave"});
  CHECK(outcome.code == 4);
  CHECK_HAS(outcome.findings("crowded_out"), "run without --interleave");
}

TEST_CASE_FIXTURE(Workspace, "no server outlives the tool and what was measured is kept") {
  const RunningSim bystander(*this, {});
  // The wrapper does not exec, so the server is a grandchild.
  const std::string wrapped =
      write_script(path("faulty/llama-server"), sim("--sim-fault hang") + " \"$@\"\necho done").string();
  for (const int number : {SIGINT, SIGTERM, SIGKILL}) {
    CAPTURE(number);
    fs::remove_all(path("run"));
    fs::remove(path("journal"));
    const pid_t tool = start(compare(sim(), wrapped));
    REQUIRE(eventually([&] {
      const auto requests = journal("request");
      return std::ranges::count_if(requests, [](const Json& it) { return it.at("timed") == true; }) == 4;
    }));
    kill(tool, number);
    ToolRun outcome = finish(tool);
    for (const auto& launch : journal("launch"))
      CHECK(eventually([&] { return !is_alive(launch.at("pid")); }));
    if (number == SIGKILL) outcome = run({"report", "run", "-o", "json"});
    CHECK(outcome.code == 3);
    CHECK(outcome.cell("decode").at("old").get<double>() == doctest::Approx(5000));
    CHECK_HAS(outcome.findings("interrupted"), "did not finish");
    CHECK(outcome.findings("server_died") == "");
  }
  CHECK(bystander.process->family().size() == 1);
}

TEST_CASE_FIXTURE(Workspace, "a server that ignores SIGTERM is killed") {
  CHECK(run({"doctor", sim("--sim-fault deaf")}).code == 0);
  CHECK_FALSE(is_alive(journal("launch").at(0).at("pid")));
}

TEST_CASE_FIXTURE(Workspace, "API keys work and are in no file and no report") {
  const RunningSim server(*this, {"--api-key", "sk-url-secret"});
  const ToolRun outcome = run(compare("http://" + server.address, sim("--api-key sk-own-secret")) +
                              Words{"--api-key", "sk-url-secret"});
  CHECK(outcome.code == 0);
  CHECK_HAS(stored(), "started with: ");
  CHECK_FALSE(
      contains(stored() + outcome.out + outcome.err + run({"report", "run", "-o", "md"}).out, "-secret"));

  fs::remove_all(path("run"));
  const ToolRun refused =
      run(compare(sim(), "http://" + server.address) + Words{"--api-key", "sk-wrong-secret"});
  CHECK(refused.code == 4);
  CHECK_HAS(refused.findings("launch_failed"), "Invalid API Key Bearer ***; give its key with --api-key");
  CHECK_FALSE(contains(stored() + refused.out + refused.err, "-secret"));
}
