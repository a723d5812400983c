#include "base/json.hpp"
#include "checks/all_checks.hpp"
#include "harness/calls/judge.hpp"
#include "harness/inputs.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

ToolCase shipped(const std::string& name) {
  static const auto k_cases = load_scenarios({}, case_readers(all_checks())).cases;
  return *std::ranges::find_if(k_cases, [&](const ToolCase& it) { return it.name == name; });
}

Json call(const std::string& name, const Json& arguments, int index = 0) {
  return {{"index", index},
          {"id", "id" + std::to_string(index)},
          {"type", "function"},
          {"function", {{"name", name}, {"arguments", arguments}}}};
}

Json calls(const std::vector<Json>& list) {
  return {{"tool_calls", list}};
}

Reply stream_of(const std::vector<Json>& deltas, const std::string& finish = "tool_calls") {
  ReplyReader reader(true, 1000);
  for (const auto& delta : deltas)
    reader.feed(200, "data: " + to_text({{"choices", Json::array({{{"delta", delta}}})}}) + "\n\n", 0);
  reader.feed(200, R"(data: {"choices":[{"finish_reason":")" + finish + "\"}]}\n\ndata: [DONE]\n\n", 0);
  return reader.finish({.status = 200});
}

std::string kind(const std::string& name, const std::vector<Json>& deltas,
                 const std::string& finish = "tool_calls", const Strictness& strictness = {}) {
  return name_of(judge_reply(shipped(name), stream_of(deltas, finish), strictness).outcome);
}

const char* const k_oslo = R"({"city": "Oslo"})";
const char* const k_lima = R"({"city": "Lima"})";

}  // namespace

TEST_CASE("each kind of failure gets its name") {
  CHECK(kind("get-time", {calls({call("get_time", k_oslo)})}) == "pass");
  CHECK(kind("string-true", {calls({call("write_file", R"({"path": "a.txt", "content": true})")})}) ==
        "retyped");
  CHECK(kind("array-of-objects", {calls({call("add_tasks", R"({"tasks": "[]"})")})}) == "retyped");
  CHECK(kind("get-time", {calls({call("get_time", k_lima)})}) == "wrong_value");
  CHECK(kind("get-time", {{{"content", "It is noon."}}}, "stop") == "no_call");
  CHECK(kind("no-tool-needed", {calls({call("get_time", k_oslo)})}) == "extra_call");
  CHECK(kind("get-time", {calls({call("get_time", "{\"city\": ")})}) == "bad_json");
  CHECK(kind("get-time", {calls({call("get_time", Json::parse(k_oslo))})}) == "bad_json");
  CHECK(kind("no-arguments", {calls({call("list_files", "")})}) == "bad_json");
  CHECK(kind("boolean", {calls({call("set_fan", R"({"level": 2, "quiet": true, "hours": "1"})")})}) ==
        "breaks_schema");
  CHECK(kind("get-time", {{{"content", "<tool_call>\n{}"}}}, "stop") == "leaked_markup");
  CHECK(kind("get-time", {{{"content", "</think>"}}, calls({call("get_time", k_oslo)})}) == "leaked_markup");
  CHECK(kind("get-time", {{{"reasoning_content", "Hm"}}}, "length") == "reasoning_used_budget");
  CHECK(kind("get-time", {calls({call("get_time", k_oslo)})}, "stop") == "bad_envelope");
  CHECK(kind("no-arguments", {calls({call("list_files", R"({"</parameter>": 1})")})}) == "breaks_schema");
  CHECK(kind("no-tool-needed", {{{"content", "Well, to begin"}}}, "length") == "out_of_tokens");
  CHECK(judge_reply(shipped("get-time"), {.error = "HTTP 500: x"}, {}).outcome == Outcome::http_error);
}

TEST_CASE("parallel calls need their own indexes and ids") {
  Json second = call("get_time", k_lima, 1);
  CHECK(kind("parallel", {calls({call("get_time", k_oslo)}), calls({second})}) == "pass");
  CHECK(kind("parallel", {calls({call("get_time", k_oslo)})}) == "no_call");
  for (const Json& patch : {Json{{"index", 0}}, Json{{"index", 2}}, Json{{"index", nullptr}},
                            Json{{"id", "id0"}}, Json{{"id", ""}}, Json{{"type", nullptr}}}) {
    Json broken = second;
    broken.merge_patch(patch);
    CHECK(kind("parallel", {calls({call("get_time", k_oslo)}), calls({broken})}) == "bad_envelope");
  }
}

TEST_CASE("a real model has freedoms that a script has not") {
  const std::vector<Json> swapped = {calls({call("get_time", k_lima), call("get_time", k_oslo, 1)})};
  const std::vector<Json> chatty = {{{"content", "Sure."}}, calls({call("get_time", k_oslo)})};
  const std::vector<Json> extra = {calls({call("set_fan", R"({"quiet": true, "hours": 1, "level": 2})")})};
  for (const auto& [name, deltas] :
       {std::pair{"parallel", swapped}, {"get-time", chatty}, {"boolean", extra}}) {
    CHECK(kind(name, deltas) == "pass");
    CHECK(kind(name, deltas, "tool_calls", {.scripted = true}) == "wrong_value");
  }
  CHECK(kind("get-time", {{{"content", "<think>a</think>"}}, calls({call("get_time", k_oslo)})}, "tool_calls",
             {true, true}) == "pass");
}

TEST_CASE("lost whitespace is shown") {
  const Problem judgement = judge_reply(
      shipped("indentation"),
      stream_of({calls({call("write_file", R"({"path": "a.py", "content": "   return 1\n"})")})}), {});
  CHECK(judgement.place == "write_file.content");
  CHECK(judgement.expected == "\"····return·1\"");
  CHECK(judgement.received == "\"···return·1\\n\"");
}

TEST_CASE("arguments pass wherever a stream cuts them") {
  check_property(
      [] {
        const ToolCase tool_case =
            shipped(*rc::gen::element<std::string>("unicode", "escapes", "array-of-objects"));
        const ToolCall& wanted = tool_case.expected.calls.at(0);
        std::vector<Json> deltas = {calls({call(wanted.name, "")})};
        for (std::string_view rest = wanted.arguments; !rest.empty();) {
          const std::size_t size =
              std::max(utf8_floor(rest, *rc::gen::inRange<std::size_t>(1, 12)), utf8_length(rest));
          deltas.push_back(calls({{{"index", 0}, {"function", {{"arguments", rest.substr(0, size)}}}}}));
          rest.remove_prefix(size);
        }
        RC_ASSERT(judge_reply(tool_case, stream_of(deltas), {.scripted = true}).outcome == Outcome::pass);
      },
      30);
}
