#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

Strings case_names(const ToolRun& outcome) {
  const Json cases = outcome.json().at("cases");
  return mapped(cases, [](const Json& it) { return string_at(it, "check") + ":" + string_at(it, "case"); });
}

}  // namespace

TEST_CASE("--case runs only what it names, and a pass says so") {
  const std::string fault = "--sim-fault slip --sim-case unicode";
  const ToolRun failing = compare_sims("", fault, "--case tools:unicode");
  CHECK(failing.code == 1);
  CHECK(case_names(failing) == Strings{"tools:unicode"});
  CHECK(failing.json().at("speed").empty());

  const ToolRun other = compare_sims("", fault, "--checks tools,speed --case array-of-obj*");
  CHECK(other.code == 0);
  CHECK(case_names(other) == Strings{"tools:array-of-objects"});
  CHECK(other.effect_of(Ground::only_some_cases) == "limit");
}

TEST_CASE("--case takes a workload too") {
  const ToolRun outcome = compare_sims("", "", "-p 64,128 -n 24 --brackets 2 --case speed:pp128*");
  CHECK(outcome.code == 0);
  REQUIRE_FALSE(outcome.json().at("speed").empty());
  const Json cells = outcome.json().at("speed");
  for (const Json& cell : cells) CHECK(cell.at("workload") == "pp128+tg24");
}

TEST_CASE_FIXTURE(Workspace, "a --case that matches nothing never passes") {
  const ToolRun typo = run({"check", "--server", sim(), "-m", model(), "--case", "tools:unicod"});
  CHECK(typo.code == 2);
  CHECK_HAS(typo.err, "did you mean 'tools:unicode'?");
  for (const char* pattern : {"health:typo", "launch:typo", "settings:typo"})
    CHECK(run({"check", "--server", sim(), "-m", model(), "--case", pattern}).code == 2);
  CHECK_HAS(run({"check", "--server", sim(), "-m", model(), "--case", "health:lost-txt"}).err,
            "did you mean 'health:lost-text'?");
  CHECK(journal("launch").empty());
  CHECK(run({"check", "--server", sim(), "-m", model(), "--case", ","}).code == 2);
  for (const char* pattern : {"speed:typo", "speed:pp999", "tools:unicode,speed:typo"})
    CHECK(compare_sims("", "", fmt::format("-p 64 -n 24 --brackets 2 --case {}", pattern)).code == 4);
}

TEST_CASE_FIXTURE(Workspace, "one case of each check can be run by itself on a real build") {
  for (const std::string name : {"parser:unicode", "api:chat-usage", "api:chat-said-call", "cache:next-turn",
                                 "recall:natural-reply"}) {
    const ToolRun outcome =
        run({"check", "--server", real_build(9222), "-m", model(), "--chat-template-file",
             template_path("json-calls"), "--case", name, "-o", "json", "--", "-t", "1", "-c", "4096"});
    INFO(name, outcome.err);
    CHECK(has(case_names(outcome), name));
    CHECK(case_names(outcome).size() <= 2);
  }
}
