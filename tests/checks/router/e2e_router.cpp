#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Routers : Workspace {
  Routers() {
    fs::create_directories(path("models"));
    for (const char* name : {"models/a.gguf", "models/b.gguf"}) fs::copy_file(model(), path(name));
  }

  ToolRun compare_routers(const std::string& old_side, const std::string& new_side,
                          const Words& more = {}) const {
    return run(Words{"compare", "--old", old_side, "--new", new_side, "--checks", "router", "-o", "json"} +
               more + Words{"--", "--models-dir", path("models"), "-t", "1", "-c", "512"});
  }
};

}  // namespace

TEST_CASE_FIXTURE(Routers, "real routers load, switch, unload and leave no child") {
  const ToolRun outcome = compare_routers(real_build(8646), real_build(9222));
  CHECK(outcome.code == 0);
  for (const char* name : {"list", "load", "answer", "switch", "switch-time", "at-once", "unload", "stop"})
    detail(outcome, "router", name, "both_pass");
  CHECK(outcome.json().at("router").at(1).at("switch_s") > 0);
  CHECK(shell("pgrep -f " + path("models/[ab]")).out == "");
}

TEST_CASE_FIXTURE(Routers,
                  "a router that answers with another model, or does not unload, is a regression (long)") {
  const ToolRun misrouted = compare_routers(real_proxied("sound"), real_proxied("routed-to-a"));
  CHECK(misrouted.code == 1);
  CHECK_HAS(detail(misrouted, "router", "switch", "regressed"), "a request for b is answered as 'a'");
  const ToolRun kept = compare_routers(real_proxied("sound"), real_proxied("unload-ignored"),
                                       {"--timeout", "1s", "--budget", "2m"});
  CHECK_HAS(detail(kept, "router", "unload", "regressed"), "is still loaded");
}

TEST_CASE_FIXTURE(Routers, "a router that no longer loads on demand is a regression") {
  const ToolRun outcome =
      compare_routers(real_build(9222), real_build(9222), {"--new-args=--no-models-autoload"});
  detail(outcome, "router", "on-demand", "regressed");
}

TEST_CASE_FIXTURE(Routers, "a running router needs no -m, and gets back the model that it had") {
  const std::string port = split(RunningSim(*this, {}).address, ':')[1];
  const Process router({{real_build(9222) + "/bin/llama-server", "--models-dir", path("models"),
                         "--models-max", "1", "--no-models-autoload", "-t", "1", "-c", "512", "--port", port},
                        env},
                       path("router.log"), {});
  const std::string url = "http://127.0.0.1:" + port;
  const auto loaded = [&] {
    return shell("curl -s " + url + R"(/models | jq -j '.data[] | select(.status.value == "loaded") | .id')")
        .out;
  };
  REQUIRE(
      eventually([&] { return shell("curl -sf " + url + R"(/models/load -d '{"model": "b"}')").code == 0; }));
  REQUIRE(eventually([&] { return loaded() == "b"; }));
  const ToolRun outcome = run({"check", "--server", url, "--checks", "router", "-o", "json"});
  CHECK(outcome.code == 0);
  detail(outcome, "router", "switch", "pass");
  CHECK(loaded() == "b");
}

TEST_CASE("a side that is no router does not pass the router check") {
  const ToolRun outcome = compare_sims("", "", "--checks router");
  CHECK(outcome.code != 0);
  CHECK_HAS(outcome.reason(), "old is not a router");
}

TEST_CASE_FIXTURE(Workspace, "a child that outlives its parent is seen, and then ended") {
  for (const auto& [script, orphans] :
       {std::pair{"sleep 600 & wait", 1}, {"trap 'kill $!' TERM; sleep 600 & wait", 0}}) {
    Process process({{"/bin/sh", "-c", script}, env}, path("log"), {});
    REQUIRE(eventually([&] { return process.family().size() == 2; }));
    const pid_t child = process.family()[1];
    REQUIRE(eventually([&] { return read_file(fmt::format("/proc/{}/comm", child), 100) == "sleep\n"; }));
    CHECK(process.orphans_after_stop({child}, 60) == orphans);
    process.stop();
    CHECK_FALSE(is_running_process(child));
  }
}
