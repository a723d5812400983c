// What a run spends its time on. These count requests and launches, never seconds.
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

Json first_with(const Json& rows, const char* key, const Json& value) {
  const auto found = std::ranges::find_if(rows, [&](const Json& it) { return it.at(key) == value; });
  REQUIRE(found != rows.end());
  return *found;
}

}  // namespace

TEST_CASE("the plan is printed for each check ahead of the first arm, and then the check and the time left") {
  const ToolRun outcome = compare_sims("", "", "--checks tools,speed,cache -p 200 -n 24");
  const auto plan = outcome.err.find("plan: tools ");
  REQUIRE(plan < outcome.err.find("bracket 1: old"));
  for (const char* part : {", speed ", ", cache ", ", loading "})
    CHECK_HAS(split(outcome.err.substr(plan), '\n')[0], part);
  CHECK_HAS(outcome.err, "  cache, new: next-turn (");
}

TEST_CASE("a fixed cost for each batch is not taken for a rate") {
  const Workspace workspace;
  workspace.run({"check", "--server", workspace.sim("--sim-batch 0.4 --sim-layers 33"), "-m",
                 workspace.model(), "--checks", "speed", "-p", "2k", "-n", "20", "-r", "1", "--budget", "10s",
                 "--out", "run"});
  // A probe of 30 tokens alone would make it 27 s.
  CHECK(workspace.records("schedule").at(0).at("first_bracket_s") < 10);
}

TEST_CASE("one long fill shows at what depth a build is slower") {
  const ToolRun outcome =
      compare_sims("", "--sim-deep 2", "--checks speed -p 8k -n 20 --brackets 1 -- --sim-prefill 40000");
  const Json curve = outcome.json().at("depth_curve");
  REQUIRE(curve.size() == 32);
  for (const Json& row : curve) {
    if (row.at("side") == "new")
      CHECK(std::abs(row.at("delta_pct").get<double>() - (row.at("to") > 2048 ? -50 : 0)) < 10);
  }
}

TEST_CASE("real builds give a curve where they tell their progress, and the same workload where not (long)") {
  const Workspace workspace;
  const ToolRun outcome = workspace.run(
      Words{"compare", "--old", real_build(5649), "--new", real_build(9222), "-m", workspace.model()} +
      split("--checks speed -p 4k -n 8 -r 1 --brackets 1 -o json -- -t 1 -c 8192 -b 512", ' '));
  CHECK(outcome.cell("prefill").at("delta_pct").is_number());
  const Json curve = outcome.json().at("depth_curve");
  CHECK(curve.size() == 8);
  CHECK(std::ranges::all_of(
      curve, [](const Json& it) { return it.at("side") == "new" && it.at("tokens_per_s") > 0; }));
}

TEST_CASE("tool calls are not tried on a template that has no tools, unless some side's has") {
  const ToolRun none = compare_sims("--sim-template plain", "--sim-template plain", "--checks tools");
  CHECK_HAS(none.reason(), "the chat template has no tools");
  CHECK(none.code != 0);
  CHECK(compare_sims("--sim-template tools", "--sim-template plain --sim-fault slip --sim-case get-time",
                     "--checks tools")
            .code == 1);
  CHECK(compare_sims("--sim-template plain", "--sim-template tools", "--checks tools")
            .test_case("tools", "get-time")
            .at("change") == "both_pass");
}

TEST_CASE("a model that thinks gets recall, whether or not it can be told to stop") {
  for (const char* flags : {"--sim-thinks 300 --sim-stops-thinking yes", "--sim-thinks 300"}) {
    const ToolRun outcome = compare_sims(flags, flags, "--checks recall");
    CHECK(outcome.code == 0);
    for (const char* name : {"natural-reply", "codes", "after-cache-restore", "concurrent"})
      CHECK_MESSAGE(outcome.test_case("recall", name).at("change") == "both_pass", flags, ": ", name);
    CHECK(compare_sims(flags, std::string(flags) + " --sim-text bad-restore", "--checks recall").code == 1);
  }
  // An older build that cannot be told is not blamed for that, but one that begins to think is.
  CHECK(
      compare_sims("--sim-thinks 300 --sim-stops-thinking yes", "--sim-thinks 300", "--checks recall").code ==
      0);
  CHECK(compare_sims("", "--sim-thinks 300", "--checks recall").code == 1);
}

TEST_CASE("the tool cases of a model that thinks keep to their share of the budget, and say what they left") {
  const ToolRun outcome = compare_sims("", "", "--checks tools --budget 2s -- --sim-thinks 1000");
  CHECK(outcome.code == 0);
  CHECK(outcome.test_case("tools", "get-time").at("change") == "both_pass");
  CHECK_HAS(string_at(first_with(outcome.json().at("not_tested"), "check", "tools"), "reason"),
            "thinks for too long");
}

// The cases of --deep-recall claim so much of the budget that the long prompt is sent only once.
TEST_CASE("a long prompt that loses a code is still caught with one fill an arm") {
  const Workspace workspace;
  const ToolRun outcome = workspace.run(Words{"compare", "--old", workspace.sim(), "--new",
                                              workspace.sim("--sim-text forgets"), "-m", workspace.model()} +
                                        split("--checks speed,recall -p 600,4k -n 48 --brackets 1 --budget "
                                              "40s --deep-recall --out run -o json -- --sim-prefill 4000",
                                              ' '));
  CHECK(workspace.records("schedule").at(0).at("batches").at(1).at("repetitions") == 1);
  CHECK(outcome.test_case("recall", "pp4096+tg48").at("change") == "regressed");
}

TEST_CASE_FIXTURE(Workspace, "run quick finds what is broken or far slower, and never gives a full pass") {
  const auto quick = [&](const std::string& flags) {
    return run({"run", "quick", "--old", sim("-t 1"), "--new", sim(flags), "-m", model()});
  };
  const ToolRun same = quick("");
  CHECK(same.code == 0);
  CHECK(same.out.starts_with("PASS, with a caveat: new works, and may be up to 12% slower"));
  CHECK_HAS(quick("--sim-decode 4250").out, "but decode at pp1024+tg32 is 15.0% slower");
  CHECK_HAS(quick("--sim-decode 3000").out, "decode at pp1024+tg32 is 40.0% slower");
  CHECK(quick("--sim-text gibberish").code == 1);
  CHECK(quick("--no-such-flag 1").code == 1);
  CHECK(run({"compare", "--quick"}).code == 2);

  const std::string plain = sim("--sim-template plain");
  const ToolRun named =
      run({"run", "quick", "--old", plain, "--new", plain, "-m", model(), "--checks", "tools,speed"});
  CHECK(named.code == 3);
  CHECK_HAS(named.out, "tools was asked for, and tested nothing");
}

TEST_CASE("cases that went by old's context are done again for a new that has less") {
  const Workspace workspace;
  const Words compare = {"compare", "--old", workspace.sim(), "--new", workspace.sim("-c 2048"), "--checks",
                         "quality", "-o",    "json",          "-m",    workspace.model()};
  fs::copy_file(workspace.model(), workspace.path("second.gguf"));
  for (const Words& roster : {Words(), Words{"-m", "second.gguf"}}) {
    const ToolRun outcome = workspace.run(compare + roster);
    CHECK(outcome.code == 0);
    const Json rows = outcome.json().at("quality");
    CHECK(first_with(rows, "workload", "all").at("verdict") == "identical");
    CHECK(std::ranges::all_of(rows, [](const Json& it) { return it.at("prefix_tokens") < 2048; }));
  }
}

TEST_CASE("a build that is slow only at long prompts does not have them shortened") {
  const ToolRun outcome = compare_sims(
      "", "--sim-deep 30", "--checks speed -n 20 --brackets 1 --budget 60s -- -c 20000 --sim-prefill 50000");
  CHECK(outcome.code == 1);
  CHECK_HAS(outcome.reason(), "prefill at pp16384+tg20");
}

TEST_CASE_FIXTURE(Workspace, "real builds get the tiny models side by side, while the user's model loads") {
  const auto logging = [&](const std::string& name) {
    return write_script(
        path(name + "/llama-server"),
        fmt::format(
            "case \"$*\" in *cases/*) echo tiny ;; *.gguf*) echo users ;; esac >>starts\nexec {} \"$@\"",
            shell_quote(real_build(9222) + "/bin/llama-server")));
  };
  const ToolRun outcome =
      run({"compare", "--old", logging("a"), "--new", logging("b"), "-m", model(), "--case",
           "parser:control,quality:perplexity", "--out", "run", "--", "-t", "1"});
  CHECK(outcome.code == 0);
  const Strings starts = split(read("starts"), '\n');
  const auto launches = records("launch");
  CHECK(std::ranges::count(starts, "users") == std::ranges::count_if(launches, [](const Json& it) {
          return !contains(string_at(it, "command"), "/cases/") && member(it, "continues").is_null();
        }));
  REQUIRE(std::ranges::count(starts, "tiny") == 4);
  // One that waited for its turn would be the fifth.
  CHECK(std::ranges::find(starts, "users") - starts.begin() < 4);
  CHECK(launches.at(1).at("started_s") < records("launch_end").at(0).at("at_s"));
}
