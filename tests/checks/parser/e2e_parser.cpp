// Known faults of real builds' parsers.
#include "llama/gguf/scripted_model.hpp"
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

ToolRun probe(int old_number, int new_number, const Words& more) {
  const Words sides = {"compare", "--old", real_build(old_number), "--new", real_build(new_number),
                       "-o",      "json"};
  return Workspace().run(sides + more);
}

ToolRun probe_template(int old_number, int new_number, const std::string& name) {
  return probe(old_number, new_number, {"--chat-template-file", template_path(name)});
}

Words cases_with(const ToolRun& outcome, const std::string& change) {
  Words found;
  const Json report = outcome.json();
  for (const auto& result : report.at("cases")) {
    if (result.at("change") == change) found.push_back(result.at("case"));
  }
  return found;
}

}  // namespace

TEST_CASE("real build 7880 retypes strings in XML calls and 8646 fixes that (long)") {
  const ToolRun upgrade = probe_template(7880, 8646, "xml-calls");
  CHECK(upgrade.code == 0);
  CHECK(upgrade.effect_of(Ground::case_changed) == "caveat");
  for (const char* name : {"string-123", "string-true", "string-null", "string-array", "string-object"})
    CHECK(upgrade.test_case("parser", name).at("change") == "fixed");
  CHECK(upgrade.test_case("parser", "key-order").at("change") == "changed");
  CHECK(upgrade.test_case("parser", "indentation").at("failure").at("received") == "\"···return·1\"");

  const ToolRun downgrade = probe_template(8646, 7880, "xml-calls");
  CHECK(downgrade.code == 1);
  CHECK(cases_with(downgrade, "regressed") == cases_with(upgrade, "fixed"));
  CHECK(downgrade.test_case("parser", "string-true").at("failure").at("received") == "true (boolean)");
}

TEST_CASE("real build 8646 loses the second parallel JSON call (long)") {
  const ToolRun outcome = probe_template(7880, 8646, "json-calls");
  CHECK(outcome.code == 1);
  CHECK(cases_with(outcome, "regressed") == Words{"parallel"});
  CHECK(outcome.test_case("parser", "parallel").at("failure").at("kind") == "vetoed");
  CHECK_HAS(outcome.findings("rendering_changed"), R"("arguments": "{\"city\")");
}

TEST_CASE("real build against itself changes nothing with the template from a header alone") {
  real_build(9222);
  const Workspace workspace;
  const Dialect dialect{
      data_file("templates/xml-calls.jinja"),
      "",
      {{"<|im_start|>"}, {"<tool_call>", TokenType::user_defined}, {"</tool_call>", TokenType::user_defined}},
      {"<|im_end|>"}};
  const std::string whole = ScriptedModel(dialect, "").gguf();
  write_file(workspace.path("m-00001-of-00002.gguf"), whole.substr(0, whole.find("token_embd")));
  write_file(workspace.path("m-00002-of-00002.gguf"), "");
  const ToolRun outcome = probe(9222, 9222,
                                {"-m", workspace.path("m-00002-of-00002.gguf"), "--checks", "parser", "--",
                                 "-ngl", "99", "--spec-type", "draft-mtp"});
  CHECK(outcome.code == 0);
  for (const char* change : {"regressed", "fixed", "changed", "inconclusive"})
    CHECK(cases_with(outcome, change).empty());
  CHECK(cases_with(outcome, "both_pass").size() >= 20);
}

TEST_CASE("real build with a template that has no calls is not testable") {
  const ToolRun outcome = probe_template(8646, 9222, "thinking");
  CHECK(outcome.code == 4);
  CHECK(outcome.test_case("parser", "control").at("change") == "not_testable");
  CHECK(outcome.test_case("parser", "control").at("detail") ==
        "the chat template has no support for tool calls");
}

TEST_CASE("real build honours the template in its own command") {
  const std::string server =
      real_build(7880) + "/bin/llama-server --chat-template-file " + shell_quote(template_path("xml-calls"));
  const Workspace workspace;
  const ToolRun outcome = workspace.run(
      {"check", "--server", server, "-m", workspace.model(), "--checks", "parser", "-o", "json"});
  CHECK(outcome.code == 1);
  CHECK(outcome.test_case("parser", "control").at("change") == "pass");
  CHECK(outcome.test_case("parser", "string-null").at("failure").at("kind") == "retyped");
}

TEST_CASE("real build 5649 leaks the second call and a killed server is restarted") {
  const std::string server = shell_quote(real_build(5649) + "/bin/llama-server");
  const Workspace workspace;
  // The first launch derives. The second replays, and is killed once it has answered a case.
  const auto script =
      write_script(workspace.path("faulty/llama-server"),
                   "echo >>launches\n" + server +
                       " \"$@\" &\n"
                       "if [ $(wc -l <launches) = 2 ]; then until grep -q '\"try\".*get-time' "
                       "run/records.jsonl; do sleep 0.01; done; kill -9 $!; fi\nwait $!");
  const ToolRun outcome = workspace.run({"check", "--server", script, "--chat-template-file",
                                         template_path("json-calls"), "-o", "json", "--out", "run"});
  CHECK(outcome.code == 1);
  CHECK_HAS(outcome.findings("server_died"), "was started again");
  CHECK(outcome.test_case("parser", "parallel").at("failure").at("kind") == "leaked_markup");
  CHECK(outcome.test_case("parser", "no-tool-needed").at("change") == "pass");
}

TEST_CASE("real build whose own template has no calls cannot pass beside one that has") {
  const ToolRun outcome = probe(9222, 9222,
                                {"--chat-template-file", template_path("json-calls"), "--new-args",
                                 "--chat-template chatml --reasoning-format none"});
  CHECK(outcome.code == 1);
  detail(outcome, "parser", "tool-definitions", "regressed");
  CHECK_HAS(string_at(outcome.test_case("parser", "control"), "detail"),
            "on new, the chat template has no support");
  CHECK_HAS(outcome.findings("setting_changed"), "--reasoning-format none");
}
