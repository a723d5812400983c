#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("real 8646 quotes nullable strings and bare enums, and lets a required parameter go (long)") {
  const ToolRun outcome = compare_real(8224, 8646, "--checks parser", "xml-calls");
  for (const char* name : {"schema-nullable", "schema-bare-enum"})
    CHECK_HAS(detail(outcome, "parser", name, "regressed"), "grammar forbids");
  CHECK_HAS(detail(outcome, "parser", "schema-optional-first-forbids", "changed"), "no longer stops a call");
  detail(outcome, "parser", "schema-nested", "both_pass");
}

TEST_CASE("real 9222 forces a required parameter ahead of an optional one (long)") {
  const ToolRun outcome = compare_real(8646, 9222, "--checks parser", "xml-calls");
  CHECK_HAS(detail(outcome, "parser", "schema-optional-first", "regressed"), R"(expected "a", received "b")");
}

TEST_CASE_FIXTURE(Workspace, "real 7880 leaves the tools out of a ChatML prompt (long)") {
  const ToolRun outcome = run({"compare", "--old", real_build(7700), "--new", real_build(7880), "-m", model(),
                               "--checks", "parser", "-o", "json"});
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "parser", "tool-definitions", "regressed"), "no longer reach the prompt");
}

TEST_CASE_FIXTURE(Workspace, "a grammar that forbids a blank ahead of the ending is no regression") {
  write_file(path("blank.jinja"),
             replace_all(data_file("templates/xml-calls.jinja"), "</tool_call>", "</tool_call>\\n"));
  write_file(path("one.json"),
             R"({"cases": [{"name": "words", "only": "parser", "expect": {"content": "Hello."}}]})");
  const ToolRun outcome =
      run({"compare", "--old", real_build(8224), "--new", real_build(8646), "--chat-template-file",
           "blank.jinja", "--scenarios", "one.json", "-o", "json"});
  detail(outcome, "parser", "control", "both_pass");
}
