#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("growth over distinct prompts is shown, and fails a side beyond a limit") {
  const ToolRun shown = compare_sims("", "--sim-leak 4", "--case memory:growth --memory-growth 10");
  CHECK(shown.code == 0);
  const Json report = shown.json();
  CHECK(report.at("memory")[1].at("ram_growth_mib") > 35);
  CHECK(report.at("memory")[1].at("peak_ram_mib") > 40);
  CHECK(report.at("memory")[0].at("ram_growth_mib") < 20);
  detail(compare_sims("", "--sim-leak 4", "--case memory:growth --memory-growth 10 --max-growth 30M"),
         "memory", "growth", "fail");
  CHECK(compare_sims("", "", "--checks memory --max-vram 1G").code == 3);
}

TEST_CASE("a leak on new alone is a regression") {
  const ToolRun outcome = compare_sims("", "--sim-leak 1", "--checks memory");
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "memory", "leak", "regressed"), "its RAM grows by");
  CHECK(outcome.json().at("card").at("memory").at("answer") == "worse");
  detail(compare_sims("--sim-leak 1", "--sim-leak 1", "--checks memory"), "memory", "leak", "both_fail");
}

TEST_CASE_FIXTURE(Workspace, "a prompt cache is no leak, and the nightly probe soaks") {
  run({"model", "hybrid", "hybrid.gguf"});
  const ToolRun outcome = run({"run",        "nightly",
                               "--old",      real_build(8646),
                               "--new",      real_build(9222),
                               "--old-args", "--cache-ram 0",
                               "-m",         "hybrid.gguf",
                               "--checks",   "memory",
                               "--results",  "results",
                               "-o",         "json",
                               "--",         "-t",
                               "1",          "-c",
                               "4096",       "--jinja"});
  CHECK(outcome.code == 0);
  for (const char* name : {"leak", "soak"}) detail(outcome, "memory", name, "both_pass");
}

TEST_CASE_FIXTURE(Workspace, "pre-upgrade fills the context on new, and on old only if that fails") {
  const auto upgrade_to = [&](const char* fault) {
    fs::remove_all(path("run"));
    return run({"run", "pre-upgrade", "--old", real_proxied("sound"), "--new", real_proxied(fault), "-m",
                model(), "--case", "memory:full-context", "--out", "run", "-o", "json", "--", "-t", "1", "-c",
                "2048"});
  };
  CHECK_HAS(detail(upgrade_to("sound"), "memory", "full-context", "both_pass"), "2016 tokens");
  CHECK(tries("memory").size() == 1);
  const ToolRun failing = upgrade_to("out-of-memory-when-full");
  CHECK(failing.code == 1);
  CHECK_HAS(detail(failing, "memory", "full-context", "regressed"),
            "fills its context of 2048 tokens gets HTTP 500");
}

TEST_CASE("errors among the repeated requests count against the server") {
  const ToolRun outcome = compare_real_proxied("completions-wear-out", "--checks memory");
  CHECK(outcome.code != 0);
  CHECK_HAS(string_at(outcome.test_case("health", "errors"), "detail"), "HTTP 500");
}

TEST_CASE("a leak in a kind of request that only the search sends is found, and is about memory") {
  const ToolRun outcome = compare_real_proxied("bias-leaks", "--case fuzz:sampler/*");
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "fuzz", "sampler/no-leak/plain", "regressed"), "RAM leaks");
  CHECK(outcome.json().at("card").at("memory").at("answer") == "worse");
}
