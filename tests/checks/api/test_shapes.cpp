#include "checks/api/api.hpp"
#include "harness/wire/stream_rules.hpp"
#include "support/first_tries.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

std::string changes(const std::string& before, const std::string& after) {
  Words lines;
  for (const auto& change : compare_shapes(read_wire(200, before).shape, read_wire(200, after).shape))
    lines.push_back((change.is_loss ? "!" : "") + change.what);
  return join(lines, "; ");
}

}  // namespace

TEST_CASE("a field that is gone or retyped is a loss and values are ignored") {
  CHECK(changes(R"({"id": "a", "n": 1})", R"({"n": 2.5, "id": "b"})") == "");
  CHECK(changes(R"({"usage": {"a": 1, "b": 2}})", R"({"extra": {"c": 1}})") ==
        "!usage is gone; extra is new");
  CHECK(changes(R"({"a": "x", "b": null})", R"({"a": {}, "b": "x"})") ==
        "!a was string and is object; b was null and is string");
  CHECK(changes("data: {\"type\": \"start\"}\n\ndata: [DONE]\n\n", "data: {\"type\": \"start\"}\n\n") ==
        "!the event [DONE] is gone");
  CHECK(changes(R"({"error": {"message": "over 12"}})", R"({"error": {"message": "over 3456"}})") == "");
}

TEST_CASE("a field that follows the model's text counts only when the text is the same") {
  const std::string reasons = R"({"choices": [{"message": {"content": "", "reasoning_content": "Hm"}}]})";
  CHECK(changes(reasons, R"({"choices": [{"message": {"content": "Blue"}}]})") == "");
  CHECK_HAS(changes(reasons, R"({"choices": [{"message": {"content": "Hm"}}]})"),
            "!choices[].message.reasoning_content is gone");
}

TEST_CASE("every build's captured refusals and streams are read as such") {
  for (const auto& build : captured_builds()) {
    CAPTURE(build);
    const WireReply reply = read_wire(200, data_file("captures/" + build + "/spec-stream.sse"));
    CHECK(judge_wire(reply, {.most_tokens = 24}).received == "");
    CHECK_HAS(judge_wire(reply, {.most_tokens = 23}).received, "over the limit");
    CHECK(reply.shape.events.back() == "[DONE]");
  }
  CHECK(read_wire(200, data_file("captures/b9222/midstream-error.sse")).is_refusal);
}

TEST_CASE("values that clients branch on are compared and so is the size of the prompt") {
  const std::string reply =
      R"({"choices": [{"finish_reason": "length", "message": {"role": "assistant"}}], "usage": {"prompt_tokens": 47}})";
  CHECK(changes(reply, replace_all(reply, "length", "stop")) ==
        "!choices[].finish_reason was 'length' and is 'stop'");
  CHECK_HAS(changes(reply, replace_all(reply, "assistant", "user")), "!choices[].message.role");
  CHECK(changes(reply, replace_all(reply, "47", "0")) == "!usage.prompt_tokens was 'a count' and is '0'");
  CHECK(changes(reply, replace_all(reply, "47", "30")) == "the prompt shrank from 47 to 30 tokens");
  CHECK(changes(reply, replace_all(reply, "47", "46")) == "");
}

TEST_CASE("each lost field is a case of its own, told once, so that accepting one accepts no other") {
  const auto replies = [](const Json& fields) {
    const Json values = {{"shape", {{"status", 200}, {"fields", fields}}}};
    return StatedTries{{"chat-plain", Outcome::pass, values}, {"chat-system", Outcome::pass, values}};
  };
  const FirstTries tries(k_api, replies({{"id", "string"}, {"usage", "object"}}), replies(Json::object()));
  for (const char* name : {"chat/id", "chat/usage"}) {
    REQUIRE(tries.change(name) == Change::regressed);
    CHECK(tries.result(name)->source == "chat-plain");
  }
  CHECK(tries.change("chat-plain") == Change::both_pass);
  CHECK(tries.change("chat-system") == Change::both_pass);
}

TEST_CASE("a stream that loses its usage is a regression only where the request asks for it") {
  const auto tries = [](bool is_sent_when_asked, bool is_users) {
    const auto reply = [&](const char* name, bool has_usage) {
      const Json fields = has_usage ? Json{{"chunk.usage", "object"}} : Json::object();
      return StatedTry{
          name, Outcome::pass, {{"shape", {{"status", 200}, {"fields", fields}}}, {"is_users", is_users}}};
    };
    return FirstTries(k_api, {reply("chat-plain", true), reply("chat-usage", true)},
                      {reply("chat-plain", false), reply("chat-usage", is_sent_when_asked)});
  };
  CHECK_FALSE(tries(true, false).blocks());
  CHECK(tries(true, false).change("chat-plain") == Change::changed);
  CHECK(tries(false, false).change("chat/chunk.usage") == Change::regressed);
  CHECK(tries(true, true).blocks());
}

TEST_CASE("a case that fails on both sides has changed only when its refusal has") {
  const auto change = [](int old_status, int new_status) {
    const auto failing = [](int status) {
      return StatedTries{{"chat-json-object", Outcome::differs, {{"shape", {{"status", status}}}}}};
    };
    return FirstTries(k_api, failing(old_status), failing(new_status)).change("chat-json-object");
  };
  CHECK(change(200, 500) == Change::both_fail);
  CHECK(change(500, 200) == Change::both_fail);
  CHECK(change(400, 500) == Change::changed);
  CHECK(change(200, 400) == Change::changed);
  CHECK(change(400, 200) == Change::changed);
}
