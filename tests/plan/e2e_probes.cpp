#include "base/yaml.hpp"
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

const Words k_run = {"run", "p.yaml", "-o", "json", "--out", "run"};

Json row_of(const ToolRun& outcome, const char* table, const char* key, const std::string& value) {
  const Json report = outcome.json();
  for (const auto& row : report.at(table)) {
    if (row.at(key) == value) return row;
  }
  FAIL("no ", value, " in ", outcome.out);
  return {};
}

}  // namespace

TEST_CASE("a roster tries every model's tool calls before it times any and goes on past failures") {
  const Workspace workspace;
  write_file(workspace.path("p.yaml"), fmt::format(R"(
sides: {{old: {0}, new: {0}}}
checks: {{tools: , speed: {{n-prompt: 200, n-gen: 24}}}}
brackets: 1
models:
  timed: model.gguf
  too-new: {{path: model.gguf, sides: {{old: --unknown 1}}}}
  crashes: {{path: model.gguf, checks: speed, sides: {{new: --sim-fault die}}}}
  calls: {{path: model.gguf, checks: tools}}
)",
                                                   yaml_scalar(workspace.sim())));
  const ToolRun planned = workspace.run({"run", "p.yaml", "--dry-run"});
  CHECK(planned.code == 0);
  CHECK_HAS(planned.out, "  calls, preflight and cases: old, new\n  timed, bracket 1: old, new, old\n");
  CHECK(workspace.journal("launch").empty());

  const ToolRun outcome = workspace.run(k_run);
  CHECK(outcome.code == 1);
  Words arms;
  const Json report = outcome.json();
  for (const auto& arm : report.at("arms"))
    arms.push_back(string_at(arm, "model") + to_text(arm.at("bracket")));
  CHECK(join(arms, " ") == "timed0 timed0 calls0 calls0 timed1 timed1 timed1 crashes1 crashes1 crashes1");
  CHECK(row_of(outcome, "models", "model", "too-new").at("verdict") == "pass");
  CHECK_HAS(string_at(row_of(outcome, "models", "model", "too-new"), "reason"),
            "old does not start: it exited with code 1: error: invalid argument: --unknown");
  CHECK_HAS(string_at(row_of(outcome, "models", "model", "crashes"), "reason"), "GGML_ASSERT");
  CHECK(row_of(outcome, "models", "model", "calls").at("verdict") == "pass");
  CHECK_HAS(workspace.run({"report", "run"}).out, "fixed");
}

TEST_CASE("a roster's tools pass repeats on both sides a case that only one fails") {
  const Workspace workspace;
  write_file(workspace.path("p.yaml"), fmt::format(R"(
sides: {{old: {0}, new: {0}}}
checks: tools
models:
  fine: model.gguf
  broken: {{path: model.gguf, sides: {{new: --sim-fault retype}}}}
)",
                                                   yaml_scalar(workspace.sim())));
  const ToolRun outcome = workspace.run(k_run);
  CHECK(outcome.arms() == "old new old new");
  CHECK_HAS(outcome.out, "4 of 4 times on new and 0 of 4 on old");
  CHECK(row_of(outcome, "models", "model", "fine").at("verdict") == "pass");
  CHECK(row_of(outcome, "models", "model", "broken").at("verdict") == "regression");
}

TEST_CASE("a sweep ranks what starts and writes a probe that runs") {
  const Workspace workspace;
  write_file(workspace.path("p.yaml"), fmt::format(R"(
sides: [{}]
models: [model.gguf]
checks: {{speed: {{n-prompt: 200, n-gen: 24}}}}
brackets: 1
matrix:
  rate:
    base: --sim-decode 200
    slow: --sim-decode 50
    broken: --draft-max 1
    twin: --sim-decode 200
    fast: --sim-decode 5000
)",
                                                   yaml_scalar(workspace.sim("--api-key sk-sweep-secret"))));
  const ToolRun outcome = workspace.run(k_run);
  CHECK(outcome.code == 0);
  CHECK(outcome.arms() == "base slow base twin base fast base");
  const auto decode_rank = [&](const char* side) {
    return row_of(outcome, "ranking", "side", side).at("places")[1].at("rank");
  };
  CHECK(decode_rank("fast") == 1);
  CHECK(decode_rank("base") == 2);
  CHECK(decode_rank("twin") == 2);
  CHECK(decode_rank("slow") == 4);
  CHECK_HAS(string_at(row_of(outcome, "ranking", "side", "broken"), "reason"), "does not start");
  CHECK_FALSE(contains(workspace.stored(), "sk-sweep-secret"));
  const ToolRun deeper = workspace.run({"run", "run/best.yaml", "--brackets", "1", "-o", "json"});
  CHECK(deeper.code == 0);
  CHECK_HAS(deeper.arms(), "fast");
  CHECK_FALSE(contains(deeper.arms(), "broken"));
}

TEST_CASE("real builds run a roster in which the old one cannot load a model") {
  const Workspace workspace;
  write_file(workspace.path("p.yaml"),
             fmt::format(R"(
sides: {{old: {}, new: {}}}
args: -t 1 -c 1024
checks: {{speed: {{n-prompt: 64, n-gen: 8, repetitions: 1}}}}
brackets: 1
models:
  plain: model.gguf
  newer: {{path: model.gguf, args: -fa on}}
)",
                         yaml_scalar(real_build(5649)), yaml_scalar(real_build(9222))));
  const ToolRun outcome = workspace.run(k_run);
  CHECK(outcome.arms() == "old new old");
  CHECK(outcome.test_case("launch", "start").at("change") == "fixed");
  CHECK_HAS(outcome.findings("launch_failed"), "a bare -fa before b6325");
}
