#include "base/json.hpp"
#include "checks/api/api.hpp"
#include "harness/wire/stream_rules.hpp"
#include "llama/requests/request_fields.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

std::string broken_promise(const std::string& request, const std::string& content, const char* finish,
                           int tokens = 3) {
  const Json choice = {{"finish_reason", finish}, {"message", {{"content", content}}}};
  return judge_promises(read_wire(200, to_text({{"choices", Json::array({choice})},
                                                {"usage", {{"completion_tokens", tokens}}}})),
                        request)
      .received;
}

std::string events(const Words& parts) {
  return join(
      mapped(parts,
             [](const std::string& it) { return (it.starts_with("event") ? "" : "data: ") + it + "\n\n"; }),
      "");
}

}  // namespace

TEST_CASE("a whole reply is held to its request's schema, and one that is cut short only to its start") {
  const std::string request = R"({"response_format": {"type": "json_schema", "json_schema": {"schema":
    {"type": "object", "properties": {"a": {"enum": ["x"]}}, "required": ["a"]}}}})";
  CHECK(broken_promise(request, R"({"a": "x"})", "stop") == "");
  CHECK(broken_promise(request, "```json\n{\"a\": \"x\"}\n```", "stop") == "");
  CHECK(broken_promise(request, R"({"a": "y)", "length") == "");
  CHECK_HAS(broken_promise(request, R"({"a": "y"})", "stop"), "breaks the schema");
  CHECK_HAS(broken_promise(request, R"({"a": "x"} and more)", "stop"), "is not JSON");
  CHECK_HAS(broken_promise(request, "Sure", "length"), "it begins");
}

TEST_CASE("a reply is held to its request's limit, stop strings and ignore_eos") {
  CHECK_HAS(broken_promise(R"({"max_tokens": 4})", "a", "length", 9), "over the limit of 4");
  CHECK(broken_promise(R"({"max_tokens": 4, "n": 2})", "a", "length", 8) == "");
  CHECK_HAS(broken_promise(R"({"stop": "END"})", "a END b", "stop"), "past the stop string");
  CHECK_HAS(broken_promise(R"({"max_tokens": 8, "ignore_eos": true})", "a", "stop"), "after 3 of 8");
  CHECK(broken_promise(R"({"max_tokens": 8, "ignore_eos": true, "stop": ["."]})", "a", "stop") == "");
}

TEST_CASE("values are looked up in a body, a stream and a list of metrics") {
  CHECK(judge_values(R"({"a": [{"b": 0.6000000238}], "c": "x/y"})",
                     R"({"/a/0/b": 0.6, "/c": "*/y", "/d": null})") == "");
  CHECK(judge_values(R"({"a": 0})", R"({"/a": "*"})") == "/a is 0");
  CHECK(judge_values(events({R"({"a": 1})", R"({"a": 2})", "[DONE]"}), R"({"/a": 1})") == "/a is 2, not 1");
  CHECK(judge_values("# HELP x\nllamacpp:x 3\n", R"({"/llamacpp:x": 3, "/llamacpp:y": "*"})") ==
        "/llamacpp:y is missing");
}

TEST_CASE("each rule of a stream is found, and a sound stream breaks none") {
  const std::string text = R"({"id": "a", "choices": [{"delta": {"content": "x"}}]})";
  const std::string finish = R"({"id": "a", "choices": [{"finish_reason": "stop"}]})";
  const std::string usage = R"({"id": "a", "choices": [], "usage": {}})";
  CHECK(
      stream_faults(events({text, finish, usage, "[DONE]"}), R"({"stream_options": {"include_usage": true}})")
          .empty());
  CHECK(stream_faults(events({text, finish, usage, "[DONE]"}), "{}") == Words{"empty-choices"});
  CHECK(stream_faults(events({"null", finish, text}), "{}") == Words{"not-an-object", "text-after-finish"});
  CHECK(stream_faults(events({text, "[DONE]", replace_all(text, R"("a")", R"("b")")}), "{}") ==
        Words{"event-after-end", "id-changes"});
  const auto typed = [](const std::string& type) {
    return fmt::format("event: {0}\ndata: {{\"type\": \"{0}\", \"index\": 0}}", type);
  };
  CHECK(stream_faults(events({typed("content_block_start"), typed("content_block_delta")}), "{}").empty());
  CHECK(stream_faults(events({typed("content_block_delta"), R"({"type": "ping"})"}), "{}") ==
        Words{"delta-outside-block", "event-misnamed"});
  CHECK(stream_faults(
            events({typed("content_block_start"), typed("content_block_start"), typed("message_stop")}),
            "{}") == Words{"block-misnumbered", "block-left-open"});
  const auto faults_of_item = [&](const std::string& delta_for, const std::string& whole) {
    const auto event = [](const std::string& type, const std::string& rest) {
      return fmt::format("event: response.{0}\ndata: {{\"type\": \"response.{0}\", {1}}}", type, rest);
    };
    return stream_faults(
        events({event("output_item.added", R"("item": {"id": "a"})"),
                event("function_call_arguments.delta", R"("delta": "1", "item_id": )" + to_text(delta_for)),
                event("output_item.done", R"("item": )" + to_text({{"id", "a"}, {"arguments", whole}}))}),
        "{}");
  };
  CHECK(faults_of_item("a", "1").empty());
  CHECK(faults_of_item("a", "12") == Words{"summary-differs"});
  CHECK(faults_of_item("b", "") == Words{"unknown-item"});
}

TEST_CASE("calls and cached tokens are read from a stream of each API") {
  const std::vector<Words> streams = {
      {R"({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"name": "f", "arguments": "{\"a\""}}]}}]})",
       R"({"choices": [{"finish_reason": "tool_calls", "delta": {"tool_calls": [{"index": 0, "function": {"arguments": ":1}"}}]}}],
           "timings": {"prompt_n": 3, "cache_n": 7, "predicted_n": 5}})"},
      {R"({"type": "message_start", "message": {"usage": {"input_tokens": 3, "cache_read_input_tokens": 7}}})",
       R"({"type": "content_block_start", "content_block": {"type": "tool_use", "name": "f", "input": {}}})",
       R"({"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": "{\"a\":1}"}})",
       R"({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}})"},
      {R"({"type": "response.output_item.added", "item": {"type": "function_call", "name": "f", "arguments": ""}})",
       R"({"type": "response.function_call_arguments.delta", "delta": "{\"a\":1}"})",
       R"({"type": "response.completed", "response": {"status": "completed", "usage":
           {"input_tokens": 10, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 7}}}})"}};
  for (const Words& stream : streams) {
    const WireReply reply =
        read_wire(200, events(mapped(stream, [](const auto& it) { return replace_all(it, "\n", ""); })));
    REQUIRE(reply.calls.size() == 1);
    CHECK(reply.calls[0].name + reply.calls[0].arguments == R"(f{"a":1})");
    CHECK(std::tuple(reply.prompt_tokens, reply.cached_tokens, reply.tokens, reply.has_ended()) ==
          std::tuple(10, 7, 5, true));
  }
}

TEST_CASE("an image counts as a few thousand tokens whatever its size, and is known for what it is") {
  const std::string body =
      to_text({{"type", "image_url"}, {"url", "data:image/png;base64," + std::string(1U << 20U, 'A')}});
  CHECK(rough_prompt_tokens(body) < 5000);
  CHECK(media_in(body) == Strings{"images"});
  CHECK(media_in(to_text({{"content", body}})).empty());
  std::string prose;
  for (int i = 0; i < 10'000; ++i) prose += "word ";
  CHECK(rough_prompt_tokens(prose) == 25'000);
}

TEST_CASE("thoughts that are left in the content do not count against its format") {
  const auto problem = [](const char* content) {
    return judge_wire({.content = content}, {.starts = "\"qz"});
  };
  CHECK(!problem("<|channel>thought\n<channel|>\"qzx\""));
  CHECK(!problem("<|channel>thought"));
  CHECK(problem("<|channel>thought\n<channel|>Blue").outcome == Outcome::format_not_enforced);
}
