#include <csignal>

#include "base/os/interrupt.hpp"
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

void stop_for(pid_t process, double seconds) {
  kill(process, SIGSTOP);
  pause_for(seconds);
  kill(process, SIGCONT);
}

}  // namespace

TEST_CASE_FIXTURE(Workspace, "our own pause is no side's fault, and the request is done again") {
  const std::string slow = sim("--sim-decode 30");
  const pid_t tool = start(compare(sim(), slow) + Words{"--timeout", "3s", "--brackets", "1"});
  const auto timed = [&] {
    return std::ranges::count_if(journal("request"), [](const Json& it) { return it.at("timed") == true; });
  };
  REQUIRE(eventually([&] { return timed() >= 4; }));
  stop_for(tool, 4);
  const ToolRun outcome = finish(tool);
  CHECK(outcome.findings("server_died") == "");
  CHECK(records("sample").size() == 9);
  for (const Json& sample : records("sample")) CHECK(sample.at("total_ms") < 4000);
}

TEST_CASE_FIXTURE(Workspace, "a level of load in which we were stopped is done again") {
  const RunningSim server(*this, {"--step-ms", "20"}, BRACKET_FAST_SIM);
  const pid_t tool = start({"load", "--server", "http://" + server.address, "--concurrency", "2",
                            "--requests", "12", "-n", "20", "--timeout", "3s", "-o", "json", "--out", "run"});
  REQUIRE(eventually([&] { return !records("load_request").empty(); }));
  stop_for(tool, 4);
  const ToolRun outcome = finish(tool);
  CHECK(outcome.code == 0);
  CHECK(outcome.json().at("load").at(0).at("completed") == 12);
  CHECK_HAS(outcome.findings("paused"), "did that level again");
}

TEST_CASE_FIXTURE(Workspace, "a wrapped side whose port is taken could not be measured") {
  const RunningSim squatter(*this, {});
  const ToolRun outcome = run(compare(sim(), sim()) + Words{"--new-url", "http://" + squatter.address});
  CHECK(outcome.code == 4);
  CHECK(outcome.effect_of(Ground::cannot_start) == "error");
}

TEST_CASE_FIXTURE(Workspace, "a server whose log ends before it tells of its taken port is started again") {
  const std::string script =
      write_script(path("faulty/llama-server"),
                   "echo 'init: using 8 threads for HTTP server'\n"
                   "case $* in *--port*) echo >>starts ;; *) exit ;; esac\n"
                   "[ $(wc -l <starts) -lt 4 ] || echo \"couldn't bind HTTP server socket\"\nexit 1")
          .string();
  const ToolRun outcome = run(compare(sim(), script));
  CHECK(outcome.code == 4);
  CHECK(outcome.effect_of(Ground::cannot_start) == "error");
}

TEST_CASE_FIXTURE(Workspace, "a lack of memory beside the other side is not blamed, in any backend's words") {
  for (const char* words :
       {"vk::Device::allocateMemory: ErrorOutOfDeviceMemory", "what():  std::bad_alloc"}) {
    fs::remove_all(path("run"));
    const ToolRun outcome =
        run(compare(sim(), sim(fmt::format("--sim-fault die --sim-last-words '{}'", words))) +
            Words{"--interleave"});
    CHECK(outcome.code == 4);
    CHECK_HAS(outcome.findings("crowded_out"), "run without --interleave");
  }
}

TEST_CASE_FIXTURE(Workspace, "a router may take until --load-timeout to give its first reply") {
  const ToolRun outcome = run(compare(sim(), sim("--sim-first-reply 16")) +
                              Words{"--timeout", "2s", "--load-timeout", "60s", "--brackets", "1"});
  CHECK(outcome.findings("server_died") == "");
  CHECK(outcome.arms() == "old new old");
}

TEST_CASE("an api case may take until --prefill-timeout") {
  const ToolRun outcome = compare_proxied("one-case-slow", "--checks api --timeout 2s --prefill-timeout 60s");
  CHECK(outcome.code == 0);
  CHECK(outcome.findings("server_died") == "");
}

TEST_CASE_FIXTURE(Workspace, "a side that starts at the second try is not written off, nor passed") {
  const std::string script =
      write_script(path("faulty/llama-server"),
                   fmt::format("[ -e once ] || {{ touch once; exit 1; }}\nexec {} \"$@\"", sim()))
          .string();
  const ToolRun outcome = run(compare(sim(), script));
  CHECK(outcome.code == 3);
  CHECK_HAS(outcome.findings("started_at_second_try"), "exited with code 1");
}

TEST_CASE_FIXTURE(Workspace, "a crash is not forgotten when the run is resumed") {
  const std::string script =
      write_script(path("faulty/llama-server"), fmt::format("exec {} $(cat fault) \"$@\"", sim())).string();
  write_file(path("fault"), "--sim-fault die");
  CHECK(run(compare(sim(), script)).code == 1);
  const std::string whole = read("run/records.jsonl");
  write_file(path("run/records.jsonl"),
             whole.substr(0, whole.find('\n', whole.find(R"("ending":"died")")) + 1));
  write_file(path("fault"), "");
  const ToolRun outcome = run({"resume", "run", "-o", "json"});
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "health", "crash", "regressed"),
            "before the run was resumed: it was killed by signal 6");
}
