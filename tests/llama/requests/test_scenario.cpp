#include "checks/all_checks.hpp"
#include "harness/inputs.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

const std::string k_scenario = R"({
  // A comment.
  "tools": [{"type": "function", "function": {"name": "f", "parameters": {"properties": {"a": {"type": "string"}}}}}],
  "cases": [{"name": "one", "prompt": "Grüße", "expect": {"calls": [{"name": "f", "arguments": {"a": "x"}}]}}]
})";

std::string refusal_with(const std::string& from, const std::string& to) {
  return refusal(
      [&] { parse_scenario("s.json", replace_all(k_scenario, from, to), case_readers(all_checks())); });
}

}  // namespace

TEST_CASE("the shipped scenario has the core cases for both checks") {
  Words contents;
  for (const auto& tool_case : load_scenarios({}, case_readers(all_checks())).cases) {
    if (tool_case.name.starts_with("string-") && tool_case.only.empty())
      contents.push_back(tool_case.expected.calls.at(0).arguments.substr(26));
  }
  CHECK(contents == Words{R"("123"})", R"("true"})", R"("null"})", R"("[1, 2]"})", R"("{\"a\": 1}"})"});
  CHECK(control_case(case_readers(all_checks())).expected.calls.at(0).name == "get_time");
}

TEST_CASE("a malformed scenario is refused with the file and the place and the cause") {
  CHECK_HAS(refusal_with(R"("x"}}])", R"("x"}},])"),
            "scenario 's.json' is not valid JSON: parse error at line 4, column");
  CHECK_HAS(
      refusal_with(R"("cases")",
                   R"("requests": [{"name": "a", "body": {}, "expect": {"reads": "/messages/0"}}], "cases")"),
      "at requests[0].expect.reads: \"/messages/0\" will not do; give the path of a part of the body");
  CHECK_HAS(refusal_with("prompt", "promt"), "at cases[0]: key 'promt' is unknown; did you mean 'prompt'?");
  CHECK_HAS(refusal_with(R"("prompt": "Grüße",)", ""), "at cases[0].prompt: it is missing");
  CHECK_HAS(refusal_with(R"("Grüße")", "7"), "at cases[0].prompt: 7 will not do; give a string");
  CHECK_HAS(refusal_with(R"([{"name": "f")", R"([{"name": "g")"),
            "at cases[0].expect.calls[0].name: there is no tool 'g'");
  CHECK_HAS(refusal_with(R"("a": "x")", R"("a": 1)"), "do not fit the schema of f");
  CHECK_HAS(refusal_with(R"("string")", R"("text")"),
            "at tools[0].function.parameters: it is not a JSON Schema");
  CHECK_HAS(refusal_with(R"("name": "one")", R"("name": "one", "name": "two")"), "given twice");
  CHECK_HAS(refusal_with(R"("a": "x")", R"("b": "x")"), "f has no parameter 'b'");
  CHECK_HAS(refusal_with(R"("expect")", R"("tool_choice": "none", "expect")"),
            "contradicts the 1 call expected");
  CHECK_HAS(refusal_with(R"("expect")", R"("tool_choice": {"function": {"name": "g"}}, "expect")"),
            "there is no tool 'g'");
  CHECK_HAS(refusal_with("// A comment.", R"("format": 2,)"), "at format: 2 will not do");
  CHECK_HAS(refusal([] { parse_scenario("s.json", std::string(100'000, '['), {}); }),
            "nested more than 100 deep");
}

TEST_CASE("a schema that refers to itself without end is refused") {
  for (const char* schema : {R"("$ref": "#")", R"("anyOf": [{"$ref": "#"}])",
                             R"("$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/a"}})"}) {
    CHECK_HAS(refusal_with(R"("properties": {"a": {"type": "string"}})", schema),
              "not a JSON Schema that can be checked");
  }
  CHECK(refusal_with(R"({"type": "string"}})",
                     R"({"$ref": "#/$defs/a"}}, "$defs": {"a": {"type": "string"}})") == "accepted");
  CHECK(refusal_with(R"({"type": "string"})", R"({"anyOf": [{"type": "string"}, {"$ref": "#"}]})") ==
        "accepted");
}

TEST_CASE("scenarios come from files and folders as people save them") {
  const TempFolder folder;
  write_file(folder.path() / "mine.JSON", "\xEF\xBB\xBF" + replace_all(k_scenario, "\n", "\r\n"));
  write_file(folder.path() / "._mine.json", "resource fork");
  const std::string path = folder.path().string();
  CHECK(load_scenarios({path}, case_readers(all_checks())).cases.size() == 1);
  CHECK(load_scenarios({path}, case_readers(all_checks())).cases.at(0).prompt == "Grüße");
  CHECK(load_scenarios({"tool-calls", "schemas", path}, case_readers(all_checks())).cases.size() ==
        load_scenarios({}, case_readers(all_checks())).cases.size() + 1);
  CHECK_HAS(refusal([&] {
              load_scenarios({path, path + "/mine.JSON"}, case_readers(all_checks()));
            }),
            "already has a case 'one'");
}
