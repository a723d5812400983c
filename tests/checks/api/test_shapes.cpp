#include "checks/all_checks.hpp"
#include "checks/api/api.hpp"
#include "checks/api/judge.hpp"
#include "checks/api/shapes.hpp"
#include "harness/wire/stream_rules.hpp"
#include "judge/analyze.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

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
    CHECK(judge_wire(reply, {.most_tokens = 24}).text == "");
    CHECK_HAS(judge_wire(reply, {.most_tokens = 23}).text, "over the limit");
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

TEST_CASE("accepting one lost field accepts no other") {
  Run run = simulate({simple_plan(1), [](const SimulatedRequest&) { return LogRates(); }});
  all_checks().choose(run.manifest.plan.models[0].checks, {"speed", k_api});
  for (const char* name : {"chat-plain", "chat-system"}) {
    edit_records<Observation>(run).push_back({.launch = 0,
                                              .check = k_api,
                                              .name = name,
                                              .shape = read_wire(200, R"({"a": 1, "usage": 1})").shape});
    edit_records<Observation>(run).push_back(
        {.launch = 2, .check = k_api, .name = name, .shape = read_wire(200, "{}").shape});
  }
  run.manifest.plan.accepted = {"chat/a"};
  CHECK(analyze(all_checks(), run).reason == "api case chat/usage newly fails: usage is gone");
  run.manifest.plan.accepted.emplace_back("api:chat/usage");
  CHECK(analyze(all_checks(), run).verdict == Verdict::pass);
}

TEST_CASE("a stream that loses its usage is a regression only where the request asks for it") {
  const auto assess = [](bool is_sent_when_asked, bool is_users) {
    Run run = simulate({simple_plan(1), [](const SimulatedRequest&) { return LogRates(); }});
    all_checks().choose(run.manifest.plan.models[0].checks, {"speed", k_api});
    const auto observe = [&](int launch, const char* name, bool has_usage) {
      Observation seen{.launch = launch, .check = k_api, .name = name, .shape = ReplyShape{.status = 200}};
      seen.is_users = is_users;
      if (has_usage) seen.shape->fields["chunk.usage"] = "object";
      edit_records<Observation>(run).push_back(seen);
    };
    observe(0, "chat-plain", true);
    observe(0, "chat-usage", true);
    observe(2, "chat-plain", false);
    observe(2, "chat-usage", is_sent_when_asked);
    return analyze(all_checks(), run);
  };
  CHECK(assess(true, false).verdict == Verdict::pass);
  CHECK(assess(true, false).cases.at(0).change == Change::changed);
  CHECK(assess(false, false).reason == "api case chat/chunk.usage newly fails: chunk.usage is gone");
  CHECK(assess(true, true).verdict == Verdict::regression);
}

TEST_CASE("a case that fails on both sides has changed only when its refusal has") {
  const auto judged = [](int old_status, int new_status) {
    Run run = simulate({simple_plan(1), [](const SimulatedRequest&) { return LogRates(); }});
    all_checks().choose(run.manifest.plan.models[0].checks, {"speed", k_api});
    for (const auto& [launch, status] : {std::pair{0, old_status}, {2, new_status}})
      edit_records<Observation>(run).push_back({.launch = launch,
                                                .check = k_api,
                                                .name = "chat-json-schema-pattern",
                                                .outcome = CaseOutcome::fails,
                                                .problem = "not JSON",
                                                .shape = read_wire(status, "{}").shape});
    return analyze(all_checks(), run).cases.at(0);
  };
  CHECK(judged(200, 500).change == Change::both_fail);
  CHECK(judged(500, 200).change == Change::both_fail);
  CHECK(judged(400, 500).change == Change::changed);
  CHECK(judged(200, 400).change == Change::changed);
  CHECK(judged(400, 200).detail == "the status was 400 and is 200; it still fails: not JSON");
}
