#include <set>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

const std::string k_drafts = "--spec-type draft-mtp --sim-accept 2 ";

ToolRun compare_spec(const Workspace& workspace, const std::string& old_flags, const std::string& new_flags) {
  return workspace.run({"compare", "--old", workspace.sim(old_flags), "--new", workspace.sim(new_flags), "-m",
                        workspace.model(), "--checks", "spec", "--spec-context", "0", "-n", "61", "-o",
                        "json", "--out", "run"});
}

Json row_of(const ToolRun& outcome, const char* table, const std::string& side, const std::string& workload) {
  const Json report = outcome.json();
  for (const auto& row : report.at(table)) {
    if (row.at("side") == side && row.at("workload") == workload && row.value("metric", "decode") == "decode")
      return row;
  }
  FAIL("no ", workload, " in ", outcome.out);
  return {};
}

}  // namespace

TEST_CASE("the spec check comes on by itself when a side drafts and judges decode in place of speed") {
  const Workspace workspace;
  const ToolRun outcome = workspace.run({"compare", "--old", workspace.sim(k_drafts), "--new",
                                         workspace.sim(k_drafts + "--sim-log late"), "-m", workspace.model(),
                                         "-p", "200", "-n", "61", "-o", "json", "--out", "run"});
  CHECK_MESSAGE(outcome.code == 0, outcome.json().at("reason"));
  CHECK(row_of(outcome, "speed", "new", "pp200+tg61").at("gated") == false);
  CHECK(row_of(outcome, "speed", "new", "all tasks @ 8k").at("verdict") == "no_loss");
  const Json row = row_of(outcome, "acceptance", "new", "python");
  CHECK(row.at("accepted") == 40 * row.at("requests").get<int>());
  CHECK(row.at("log_accepted") == row.at("accepted"));
  CHECK(row.at("tokens_per_step") == 3);
  CHECK(row.at("depth") == 3);
  CHECK(outcome.test_case("spec", "greedy-text").at("change") == "both_pass");
  std::set<std::string> seen;
  for (const auto& request : workspace.journal("request")) {
    if (request.at("max_tokens") == 61)
      CHECK(seen.insert(to_text(request.at("pid")) + string_at(request, "start")).second);
  }
}

TEST_CASE("a loss in decode is put down to the drafts or to the steps") {
  const ToolRun drafts = compare_spec(Workspace(), k_drafts, k_drafts + "--sim-accept 1 --sim-decode 3300");
  CHECK(drafts.code == 1);
  CHECK_HAS(drafts.findings("speed_explained"), "its drafts yield less: 2.00 tokens a step against 3.00");
  CHECK_HAS(compare_spec(Workspace(), k_drafts, k_drafts + "--sim-decode 3300").findings("speed_explained"),
            "its steps are slower");
  CHECK(compare_spec(Workspace(), k_drafts, k_drafts + "--sim-accept 1").code == 0);
}

TEST_CASE("a side that asks for speculation and drafts nothing regresses only if the old one drafted") {
  const ToolRun lost = compare_spec(Workspace(), k_drafts, "--spec-type something-new");
  CHECK(lost.code == 1);
  CHECK_HAS(lost.findings("no_drafts"), "new asks for speculation, and drafted nothing");
  const ToolRun never = compare_spec(Workspace(), "", "--spec-type something-new");
  CHECK(never.code == 0);
  CHECK_HAS(never.findings("no_drafts"), "drafted nothing");
  CHECK(compare_spec(Workspace(), k_drafts, "").findings("no_drafts") == "");
}

TEST_CASE("acceptance comes from whichever of the log and the reply has it") {
  const ToolRun first = compare_spec(Workspace(), k_drafts + "--sim-log only", k_drafts + "--sim-log wrong");
  CHECK(row_of(first, "acceptance", "old", "all tasks").at("reply_drafted").is_null());
  CHECK(row_of(first, "acceptance", "old", "all tasks").at("tokens_per_step") == 3);
  CHECK_HAS(first.findings("acceptance_mismatch"), "the log has 39 of 60 accepted and the reply 40 of 60");
  const Workspace workspace;
  const ToolRun garbled =
      workspace.run({"check", "--server", workspace.sim(k_drafts + "--sim-log garbled"), "-m",
                     workspace.model(), "--checks", "spec", "-n", "61", "-o", "json"});
  CHECK(row_of(garbled, "acceptance", "server", "python").at("log_drafted").is_null());
  CHECK(row_of(garbled, "acceptance", "server", "python").at("drafted") == 60);
  CHECK_HAS(garbled.findings("log_unread"), "a line cannot be read");
}

TEST_CASE("text that is too easy to draft never earns a pass") {
  const ToolRun loops = compare_spec(Workspace(), k_drafts, k_drafts + "--sim-text loop --sim-decode 9000");
  CHECK(loops.code == 1);
  CHECK_HAS(loops.reason(), "replies got stuck on one token");
  CHECK_HAS(loops.findings("looping"), "new: ");
  const ToolRun repeats =
      compare_spec(Workspace(), "", "--spec-type ngram-mod --sim-accept 2 --sim-text same");
  CHECK_HAS(repeats.findings("remembered"), "an n-gram drafter would remember");
  CHECK(repeats.code == 3);
  CHECK_HAS(repeats.findings("tasks_missing"), "only 1 of 10 tasks");
  CHECK(row_of(repeats, "speed", "new", "cpp").at("new").is_null());
}

TEST_CASE("real b9222 gives the MTP model's known acceptance in its log and its reply") {
  const std::string build = real_build(9222);
  const Workspace workspace;
  REQUIRE(workspace.run({"model", "mtp", "mtp.gguf"}).code == 0);
  write_file(workspace.path("one.json"), R"({"tasks": [{"name": "one", "prompt": "Go."}]})");
  for (const auto& [depth, accepted, drafted] :
       {std::tuple{1, 200, 249}, {2, 270, 360}, {3, 300, 447}, {6, 340, 655}}) {
    const ToolRun outcome =
        workspace.run(Words{"check", "--server", build} +
                      split(fmt::format("-m mtp.gguf --checks spec --scenarios one.json --spec-context 0 -n "
                                        "451 -o json --out {0} -- -t 1 -c 4096 -np 1 "
                                        "--log-colors on --spec-type draft-mtp --spec-draft-n-max {0}",
                                        depth),
                            ' '));
    const Json row = row_of(outcome, "acceptance", "server", "one");
    CHECK(row.at("accepted") == accepted);
    CHECK(row.at("drafted") == drafted);
    CHECK(row.at("log_accepted") == accepted);
    CHECK(row.at("log_drafted") == drafted);
    CHECK(row.at("depth") == depth);
    CHECK_HAS(outcome.findings("looping"), "1 of 1 replies loop");
    CHECK_HAS(workspace.run({"report", fmt::format("{}/logs/001-arm-server.log", depth)}).out, "tokens/step");
  }
}

// At depth 6 it runs at a third of the speed, which is beyond any noise of a pair of requests.
TEST_CASE("real b9222 is slower with MTP on the MTP model in spite of its acceptance") {
  const std::string build = real_build(9222);
  const Workspace workspace;
  REQUIRE(workspace.run({"model", "mtp", "mtp.gguf"}).code == 0);
  const ToolRun outcome = workspace.run(Words{"compare", "--old", build, "--new", build, "--new-args",
                                              "--spec-type draft-mtp --spec-draft-n-max 6"} +
                                        split("-m mtp.gguf --checks spec --spec-context 0 -n 128 "
                                              "--interleave --budget 400s -o json -- -t 1 -c 4096 -np 1",
                                              ' '));
  CHECK(outcome.code == 1);
  CHECK(row_of(outcome, "speed", "new", "all tasks").at("verdict") == "slower");
  CHECK(row_of(outcome, "acceptance", "new", "all tasks").at("acceptance_pct") > 50);
  CHECK_HAS(outcome.findings("speed_explained"), "its steps are slower");
  CHECK(outcome.test_case("spec", "greedy-text").at("change") == "both_pass");
}

TEST_CASE("real builds get the mtp probe's flags in their own spelling or a refusal") {
  const Workspace workspace;
  const ToolRun planned =
      workspace.run({"run", "mtp", "--server", real_build(9222), "-m", workspace.model(), "--dry-run"});
  CHECK_HAS(planned.out, "--spec-type draft-mtp --spec-draft-n-max 4");
  CHECK_HAS(workspace.run({"run", "mtp", "--server", real_build(8646), "-m", workspace.model()}).err,
            "shows no MTP");
}

TEST_CASE("real builds of every age draft with a draft model") {
  const Workspace workspace;
  write_file(workspace.path("one.json"), R"({"tasks": [{"name": "one", "prompt": "Go."}]})");
  for (const int number : {5649, 7880, 9222}) {
    const ToolRun outcome =
        workspace.run(Words{"check", "--server", real_build(number)} +
                      split(fmt::format("-m model.gguf --checks spec --scenarios one.json --spec-context 0 "
                                        "-n 32 -o json -- -t 1 -c 4096 -md model.gguf "
                                        "--temp 0 --{}draft-p-min 0",
                                        number == 9222 ? "spec-" : ""),
                            ' '));
    const Json row = row_of(outcome, "acceptance", "server", "one");
    CHECK(row.at("drafted") > 0);
    CHECK(row.at("log_drafted") == row.at("drafted"));
  }
}

TEST_CASE("MTP on against off on one build is answered as that") {
  const auto first_line = [](const std::string& old_flags, const std::string& new_flags) {
    const Workspace workspace;
    const std::string server =
        write_script(workspace.path("server"),
                     fmt::format(R"(case "$*" in *draft-mtp*) more='--sim-accept 2 --sim-decode 300';; esac
exec {} $more "$@")",
                                 workspace.sim()));
    return workspace
        .run({"compare", "--old", server + old_flags, "--new", server + new_flags, "-m", workspace.model(),
              "--checks", "spec", "--spec-context", "0", "-n", "31"})
        .out;
  };
  CHECK(first_line("", " --spec-type draft-mtp").starts_with("NO, leave MTP off: "));
  CHECK(first_line(" --spec-type draft-mtp", "").starts_with("YES, turn MTP off"));
}
