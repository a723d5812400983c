// Against real llama-server builds. These assert counts and outcomes, never a speed.
#include "llama/gguf/small_models.hpp"
#include "llama/requests/prose.hpp"
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("real builds all read and write exactly what was asked even if the model wants to stop") {
  for (const int number : {5649, 7880, 8646, 9222}) {
    CAPTURE(number);
    const std::string build = real_build(number);
    const Workspace workspace;
    write_file(workspace.model(), make_random_model({prose_words(), true}));
    const ToolRun outcome = workspace.run({"check",
                                           "--server",
                                           build,
                                           "-m",
                                           workspace.model(),
                                           "--checks",
                                           "speed",
                                           "-p",
                                           "300",
                                           "-d",
                                           "0,600",
                                           "-n",
                                           "24",
                                           "-r",
                                           "2",
                                           "-o",
                                           "json",
                                           "--out",
                                           "run",
                                           "--",
                                           "-t",
                                           "1",
                                           "-c",
                                           "4096",
                                           "--api-key",
                                           "sk-real-secret"});
    CHECK_MESSAGE(outcome.code == 0, outcome.out);
    CHECK(outcome.findings("library_path") == "");
    CHECK(outcome.json().at("sides")[0].at("build").at("files").size() >= 6);
    CHECK_FALSE(contains(workspace.stored(), "sk-real-secret"));
    REQUIRE(workspace.records("sample").size() == 4);
    for (const auto& sample : workspace.records("sample")) {
      CHECK(sample.at("validity") == "valid");
      CHECK(sample.at("predicted_n") == 24);
      CHECK(std::abs(sample.at("prompt_n").get<int>() - 300) <= 3);
      CHECK(sample.at("prompt_tokens") == sample.at("sent_tokens"));
    }
  }
}

TEST_CASE("real builds are compared end to end") {
  const std::string old_build = real_build(5649);
  const Workspace workspace;
  const ToolRun outcome = workspace.run({"compare",
                                         "--old",
                                         old_build,
                                         "--new",
                                         real_build(9222),
                                         "-m",
                                         workspace.model(),
                                         "--checks",
                                         "speed",
                                         "-n",
                                         "24",
                                         "--brackets",
                                         "1",
                                         "-o",
                                         "json",
                                         "--out",
                                         "run",
                                         "--",
                                         "-t",
                                         "1",
                                         "-c",
                                         "2048"});
  CHECK(has(std::array{0, 1, 3}, outcome.code));
  CHECK(outcome.arms() == "old new old");
  CHECK(outcome.json().at("cases").empty());
  CHECK(outcome.cell("decode").at("interval_pct").size() == 2);
  CHECK(outcome.findings("same_build") == "");
  CHECK_HAS(outcome.findings("setting_changed"), "slots 1 -> 4");
  CHECK_HAS(outcome.findings("workload_fitted"), "to -p 1k, to fit the context of 2048");
  CHECK(workspace.run({"report", "run", "-o", "json"}).out == outcome.out);
}

TEST_CASE("real builds show a removed flag in preflight") {
  const std::string old_build = real_build(8646);
  const Workspace workspace;
  const ToolRun outcome = workspace.run(workspace.compare(old_build, real_build(9222)) +
                                        Words{"--", "-t", "1", "-c", "4096", "--draft-max", "4"});
  CHECK(outcome.code == 1);
  CHECK(outcome.arms() == "");
  CHECK_HAS(outcome.findings("launch_failed"), "error while handling argument \"--draft-max\"");
}

TEST_CASE("real build 5649 truncates silently and is caught") {
  const std::string build = real_build(5649);
  const Workspace workspace;
  const ToolRun outcome = workspace.run({"compare",
                                         "--old",
                                         build,
                                         "--new",
                                         build,
                                         "--old-args",
                                         "-c 2048",
                                         "--new-args",
                                         "-c 512",
                                         "-m",
                                         workspace.model(),
                                         "--checks",
                                         "speed",
                                         "-p",
                                         "700",
                                         "-n",
                                         "8",
                                         "-r",
                                         "1",
                                         "-o",
                                         "json",
                                         "--",
                                         "-t",
                                         "1"});
  CHECK(outcome.code == 1);
  CHECK(outcome.cell("prefill").at("new") == nullptr);
  CHECK_HAS(outcome.findings("truncated"), "of 700 prompt tokens");
}

TEST_CASE("real build behind a script of its name that drops its arguments is found out in seconds") {
  const std::string server = real_build(9222) + "/bin/llama-server";
  const Workspace workspace;
  write_file(workspace.path("flags"), "-m model.gguf -t 1 -c 512 --port 0");
  const auto script =
      write_script(workspace.path("llama-server"), ": \"$@\"; xargs " + shell_quote(server) + " <flags");
  CHECK_HAS(workspace.run({"doctor", script, "-o", "json", "--out", "run"}).findings("launch_failed"),
            "was not given our --port");
}
