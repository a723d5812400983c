#include <fmt/core.h>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

ToolRun compare_sims(const std::string& old_flags, const std::string& new_flags, const std::string& options) {
  const Workspace workspace;
  return workspace.run(Words{"compare", "--old", workspace.sim(old_flags), "--new", workspace.sim(new_flags),
                             "-m", workspace.model(), "-o", "json"} +
                       split(options, ' '));
}

std::string detail(const ToolRun& outcome, const char* check, const std::string& name, const char* change) {
  const Json result = outcome.test_case(check, name);
  CHECK_MESSAGE(string_at(result, "change") == change, name, ": ", to_text(result));
  return string_at(result, "detail");
}

ToolRun compare_real(int old_number, int new_number, const std::string& options,
                     const std::string& chat_template, const std::string& flags = "") {
  const Workspace workspace;
  return workspace.run(
      Words{"compare", "--old", real_build(old_number), "--new", real_build(new_number), "-m", "model.gguf",
            "-o", "json"} +
      split(options + " -- -t 1 -c 2048 --jinja" + flags, ' ') +
      Words{"--chat-template-file", fmt::format("{}/templates/{}.jinja", BRACKET_TEST_DATA, chat_template)});
}

}  // namespace

TEST_CASE("recall passes a model that recalls and names what a broken build does") {
  const ToolRun sound = compare_sims("", "", "--checks recall");
  CHECK(sound.code == 0);
  for (const char* name : {"natural-reply", "reply-length", "codes", "after-cache-restore", "concurrent"})
    detail(sound, "recall", name, "both_pass");
  for (const auto& [style, name, problem] : {std::tuple{"gibberish", "natural-reply", "gibberish"},
                                             {"loop", "natural-reply", "loops"},
                                             {"ends", "codes", "ends at once"},
                                             {"mixes", "concurrent", "a code of another request"},
                                             {"bad-restore", "after-cache-restore", "does not come back"}}) {
    const ToolRun outcome = compare_sims("", fmt::format("--sim-text {}", style), "--checks recall");
    CHECK(outcome.code == 1);
    CHECK_HAS(detail(outcome, "recall", name, "regressed"), problem);
  }
  CHECK_HAS(
      detail(compare_sims("", "--sim-text rambles", "--checks recall"), "recall", "reply-length", "changed"),
      "30 tokens on old, at least 256 on new");
}

TEST_CASE("recall rides on the speed check's prompts and goes to the limit when asked") {
  const ToolRun outcome = compare_sims("-c 8192", "-c 8192 --sim-text forgets",
                                       "--checks speed,recall -p 1k,4k -n 64 --brackets 1 --deep-recall");
  detail(outcome, "recall", "pp1024+tg64", "both_pass");
  CHECK_HAS(detail(outcome, "recall", "pp4096+tg64", "regressed"),
            "came back in 3, 0 and 3 of 3 replies on new");
  CHECK_HAS(detail(outcome, "recall", "near-context-limit", "regressed"), "the code at the middle");
}

TEST_CASE("a model that cannot recall is not testable") {
  const ToolRun outcome =
      compare_sims("--sim-text untrained", "--sim-text untrained", "--checks speed,recall -p 1k -n 64");
  for (const char* name : {"codes", "concurrent", "pp1024+tg64"})
    detail(outcome, "recall", name, "not_testable");
}

TEST_CASE("an accepted case stops failing the run and stays visible") {
  CHECK(compare_sims("", "--sim-cache off", "--checks cache --accept other").code == 1);
  const ToolRun outcome = compare_sims("", "--sim-cache off", "--checks cache --accept cache:next-*");
  CHECK(outcome.code == 0);
  CHECK(outcome.test_case("cache", "next-turn")["accepted"] == true);
  detail(outcome, "cache", "next-turn", "regressed");
  CHECK_HAS(string_at(outcome.json(), "reason"), "1 accepted case");
}

TEST_CASE("memory is shown always and gated only by a limit") {
  const ToolRun shown = compare_sims("", "--sim-leak 4", "--checks memory --memory-growth 10");
  CHECK(shown.code == 0);
  const Json report = shown.json();
  CHECK(report["memory"][1]["ram_growth_mib"] > 35);
  CHECK(report["memory"][1]["peak_ram_mib"] > 40);
  CHECK(report["memory"][0]["ram_growth_mib"] < 20);
  detail(compare_sims("", "--sim-leak 4", "--checks memory --memory-growth 10 --max-growth 30M"), "memory",
         "growth", "fail");
  CHECK(compare_sims("", "", "--checks memory --max-vram 1G").code == 3);
}

TEST_CASE("the first screen leads with what broke and keeps the rest behind -v") {
  const Workspace workspace;
  const ToolRun outcome = workspace.run({"compare", "--old", workspace.sim(), "--new",
                                         workspace.sim("--sim-cache off --sim-fault retype"), "-m",
                                         workspace.model(), "-n", "64", "--brackets", "1", "--out", "run"});
  CHECK(outcome.out.find("Newly broken") < outcome.out.find("prefill t/s"));
  CHECK(split(outcome.out, '\n').size() < 60);
  CHECK_FALSE(contains(outcome.out, "tokens read again"));
  CHECK_HAS(workspace.run({"report", "run", "-v"}).out, "tokens read again");
  CHECK_HAS(read_file(workspace.path("run/report.md"), 1U << 20U).value_or(""), "tokens read again");
}

TEST_CASE("real 7880 stops enforcing a long string and rewords its refusal and has four slots") {
  const ToolRun outcome = compare_real(6441, 7880, "--checks api", "json-calls");
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "api", "chat-json-schema-long-string", "regressed"), "not enforced");
  CHECK_HAS(detail(outcome, "api", "chat-too-long", "changed"),
            "the error was \"the request exceeds the available context size");
  detail(outcome, "api", "messages-plain", "fixed");
  CHECK_HAS(outcome.findings("setting_changed"), "slots 1 -> 4");
}

TEST_CASE("real 8646 refuses a schema with raw reasoning and fails on half a character") {
  const ToolRun outcome = compare_real(7880, 8646, "--checks api", "thinking");
  CHECK_HAS(detail(outcome, "api", "chat-json-schema-raw-reasoning", "regressed"), "HTTP 400");
  CHECK_HAS(detail(outcome, "api", "chat-invalid-utf8", "regressed"), "HTTP 500");
}

TEST_CASE("real 9222 loses the opening think tag when it streams") {
  const ToolRun outcome = compare_real(8646, 9222, "--checks api", "thinking");
  CHECK_HAS(detail(outcome, "api", "chat-raw-reasoning", "regressed"), "the unstreamed reply \"<think>");
  for (const char* name : {"chat-said-reasoning", "chat-said-stop-list"})
    detail(outcome, "api", name, "both_pass");
}

TEST_CASE("real builds that refuse a removed flag or a bare -fa regress") {
  CHECK_HAS(detail(compare_real(8646, 9222, "--checks cache", "json-calls", " --draft-max 4"), "launch",
                   "start", "regressed"),
            "does not start");
  CHECK_HAS(compare_real(5649, 6441, "--checks cache", "json-calls", " -fa").findings("launch_failed"),
            "-fa on or -fa off");
}

TEST_CASE("real 9222 without its prompt cache fails the cache check") {
  const ToolRun outcome =
      compare_real(9222, 9222, "--checks cache --new-args=--no-cache-prompt", "json-calls");
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "cache", "next-turn", "regressed"), "new reads 100% of the conversation again");
}

TEST_CASE("real 9222 against itself changes nothing five times over") {
  for (int run = 0; run < 5; ++run) {
    const ToolRun outcome = compare_real(9222, 9222, "--checks api,recall,cache,memory",
                                         run % 2 == 0 ? "thinking" : "json-calls");
    CHECK(outcome.code == 0);
    CHECK(outcome.findings("setting_changed") == "");
    const Json report = outcome.json();
    CHECK(report["cases"].size() > 80);
    for (const auto& result : report["cases"])
      CHECK_MESSAGE(is_one_of(string_at(result, "change"), {"both_pass", "both_fail", "not_testable"}),
                    to_text(result));
    detail(outcome, "recall", "codes", "not_testable");
  }
}
