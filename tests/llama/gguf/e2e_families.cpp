// Real builds on the small models that have the shapes and formats of those that people serve.
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Families : Workspace {
  ToolRun compare_on(const std::string& family, int old_build, int new_build,
                     const std::string& options) const {
    REQUIRE(run({"model", family, family + ".gguf"}).code == 0);
    fs::remove_all(path("run"));
    return run(Words{"compare", "--old", real_build(old_build), "--new", real_build(new_build), "-m",
                     family + ".gguf", "--out", "run", "-o", "json"} +
               split(options + " -- -t 1 -c 4096", ' '));
  }
};

Strings cases_that(const ToolRun& outcome, const Strings& changes) {
  Strings names;
  const Json report = outcome.json();
  for (const Json& it : report.at("cases")) {
    if (has(changes, string_at(it, "change"))) names.push_back(string_at(it, "case"));
  }
  return names;
}

}  // namespace

TEST_CASE_FIXTURE(Families,
                  "real builds: each family against itself has no regression and no change (long)") {
  for (const auto& [family, build] :
       {std::pair("harmony", 9222), {"window", 9222}, {"moe", 8646}, {"hybrid", 8646}}) {
    const std::string shown = family;
    INFO(shown);
    const ToolRun outcome = compare_on(family, build, build, "--checks api,parser,recall,cache");
    CHECK_MESSAGE(outcome.code == 0, outcome.reason());
    CHECK(join(cases_that(outcome, {"regressed", "changed", "fixed", "inconclusive"}), " ") == "");
    // These pin the reply, and so must speak the model's format.
    for (const char* name : {"chat-grammar", "chat-stop", "chat-limit", "chat-temperature",
                             "chat-presence-penalty", "chat-said-schema", "chat-schema-enum"})
      detail(outcome, "api", name, "both_pass");
    detail(outcome, "recall", "concurrent-dictation", "both_pass");
    detail(outcome, "parser", "control", "both_pass");
    detail(outcome, "api", "chat-thinking-off", shown == "harmony" ? "not_testable" : "both_pass");
  }
}

TEST_CASE_FIXTURE(Families,
                  "real builds: a stricter parser of gpt-oss's format is not blamed for our grammars") {
  const ToolRun outcome = compare_on(
      "harmony", 8224, 9222, "--case api:chat-seed*,api:chat-top-*,api:chat-limit,recall:concurrent*");
  CHECK_MESSAGE(outcome.code == 0, outcome.reason());
  detail(outcome, "api", "chat-top-k", "both_pass");
}

TEST_CASE_FIXTURE(Families,
                  "real 8224 puts gpt-oss's past arguments into a string, which our script does not") {
  const ToolRun outcome = compare_on("harmony", 8224, 8224, "--case parser:control,api:*-said-call");
  detail(outcome, "parser", "control", "both_pass");
  detail(outcome, "api", "chat-said-call", "both_pass");
}

TEST_CASE_FIXTURE(Families, "real builds: text that is dropped behind a banned end is no regression") {
  for (const auto& [family, old_build] : {std::pair("harmony", 7880), {"window", 7880}}) {
    const ToolRun outcome = compare_on(family, old_build, 9222, "--checks speed -p 256 -n 128 --brackets 2");
    CHECK_FALSE(has(cases_that(outcome, {"regressed", "inconclusive", "changed"}), "lost-text"));
    CHECK_HAS(outcome.findings("forced_length"), "replies lost text on new");
  }
  const ToolRun load = compare_on("harmony", 8224, 9222,
                                  "--checks load --concurrency 2 --requests 8 -p 256 -n 128 --brackets 2");
  CHECK_FALSE(has(cases_that(load, {"regressed", "inconclusive", "changed"}), "lost-text"));
  CHECK_HAS(load.findings("forced_length"), "replies lost text on new");
}

TEST_CASE_FIXTURE(Families, "real 9222 aborts on a hybrid's cached prompt, which is said and then avoided") {
  const ToolRun outcome = compare_on("hybrid", 9222, 9222, "--checks api");
  CHECK(outcome.code == 0);
  CHECK(outcome.effect_of(Ground::both_crash) == "warning");
  CHECK_HAS(outcome.findings("fails_on_both"), "curl");
  CHECK(records("crash").size() == 2);

  const ToolRun upgrade = compare_on("hybrid", 8646, 9222, "--case api:chat-wholly*,api:chat-reads-*");
  CHECK(cases_that(upgrade, {"regressed"}) == Strings{"chat-wholly-cached-prompt"});
  CHECK_HAS(upgrade.reason(), "(SIGABRT): common.cpp:1489: failed to remove sequence");
  CHECK_HAS(string_at(upgrade.test_case("api", "chat-wholly-cached-prompt").at("failure"), "curl"), "curl");
}
