#include "harness/wire/reply.hpp"
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

std::string confirming_sides(const Workspace& workspace) {
  Words sides;
  for (const Json& launch : workspace.records("launch")) {
    if (string_at(launch, "purpose").starts_with("confirm")) sides.push_back(launch.at("side"));
  }
  return join(sides, " ");
}

// Of the last reply, where a line sends several requests.
std::string substance_of(const std::string& body) {
  const WireReply reply = read_wire(200, body.starts_with('{') ? split(trim(body), '\n').back() : body);
  return reply.shape.error_text + reply.reasoning + reply.content + reply.arguments();
}

// Starts the server as the report gives it, and runs the report's line.
std::string run_curl(const Workspace& workspace, const Json& failure) {
  const std::string curl = failure.at("curl");
  const auto host = curl.find("http://");
  const std::string health = curl.substr(host, curl.find('/', host + 7) - host) + "/health";
  return workspace
      .shell(fmt::format(
          "export no_proxy='*'; env {} >server.log 2>&1 & "
          "for i in $(seq 600); do curl -fs {} >/dev/null && break; sleep 0.1; done; {}; kill $!; wait",
          string_at(failure, "server"), health, curl))
      .out;
}

}  // namespace

TEST_CASE_FIXTURE(Workspace, "sides that agree cost no launch, and a failure is tried again on both") {
  const Words command = {"compare", "--old", sim(),  "-m",    model(), "--checks",
                         "cache",   "-o",    "json", "--out", "run",   "--new"};
  CHECK(run(command + Words{sim()}).code == 0);
  CHECK(confirming_sides(*this) == "");
  fs::remove_all(path("run"));
  const ToolRun outcome = run(command + Words{sim("--sim-cache off")});
  CHECK(confirming_sides(*this) == "new old");
  CHECK_HAS(detail(outcome, "cache", "next-turn", "regressed"),
            "it failed 4 of 4 times on new and 0 of 4 on old");
}

TEST_CASE_FIXTURE(Workspace, "a failure that does not come back is told as that, and has no curl line") {
  const ToolRun outcome = run({"compare", "--old", proxied("sound"), "--new", proxied("500-once"), "-m",
                               model(), "--checks", "api", "-o", "json", "--out", "run"});
  CHECK(outcome.code == 0);
  CHECK_HAS(detail(outcome, "api", "chat-model-name", "changed"), "it failed 0 of 20 times on new");
  CHECK(outcome.test_case("api", "chat-model-name").at("failure").at("curl") == "");
  CHECK(confirming_sides(*this) == "new");
}

TEST_CASE("a failure that needs the requests before it is tried again after them") {
  const ToolRun outcome = compare_proxied("400-after-logprobs", "--checks api");
  CHECK(outcome.code == 1);
  const std::string told = detail(outcome, "api", "chat-logit-bias-map", "regressed");
  CHECK_HAS(told, "it passed 20 times alone; after chat-");
  CHECK_HAS(told, "chat-logprobs it failed 4 of 4 times on new and 0 of 4 on old");
  const Json failure = outcome.test_case("api", "chat-logit-bias-map").at("failure");
  CHECK(failure.at("curl") == "");
  CHECK_HAS(string_at(failure, "place"), "but only after the cases chat-");
}

TEST_CASE("a server that wears out gets no curl line, which a fresh one would pass") {
  const ToolRun outcome = compare_proxied("400-after-60-requests", "--checks api");
  CHECK(outcome.code == 1);
  const Json failure = outcome.test_case("api", "responses-plain").at("failure");
  CHECK(failure.at("curl") == "");
  CHECK_HAS(string_at(failure, "place"), "but only after many other requests");
}

TEST_CASE("the requests before a failure may be another check's") {
  const ToolRun outcome = compare_proxied("no-text-after-long-chat", "--case cache:*,recall:codes");
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "recall", "codes", "regressed"), "after-another-request it failed 4 of 4");
  CHECK(outcome.json().at("headline") == "on new, requests fail only after earlier ones");
}

TEST_CASE("a crash that no one case repeats is not blamed on the case that was under way") {
  const ToolRun outcome = compare_proxied("crash-at-request-101", "--checks api");
  CHECK(outcome.code == 1);
  CHECK(outcome.json().at("accept") == "health:crash");
  CHECK(outcome.json().at("headline") == "on new, the server crashes");
}

TEST_CASE_FIXTURE(Workspace, "a run that is killed among its retries goes on with them") {
  run({"compare", "--old", sim(), "--new", sim("--sim-cache off"), "-m", model(), "--checks", "cache",
       "--out", "run"});
  const std::string whole = read("run/records.jsonl");
  write_file(path("run/records.jsonl"), whole.substr(0, whole.rfind(R"({"type":"try")")));
  CHECK(run({"report", "run"}).code == 3);
  CHECK_HAS(detail(run({"resume", "run", "-o", "json"}), "cache", "next-turn", "regressed"),
            "4 of 4 times on new and 0 of 4 on old");
}

TEST_CASE("every curl line of a real regression gives the reply that failed (long)") {
  int lines = 0;
  for (const auto& [old_number, new_number] : {std::pair(7880, 8646), {8646, 9222}}) {
    const Workspace workspace;
    const Json report = workspace
                            .run({"compare", "--old", real_build(old_number), "--new", real_build(new_number),
                                  "-m", "model.gguf", "--checks", "api,parser", "-o", "json", "--", "-t", "1",
                                  "-c", "2048", "--jinja", "--chat-template-file", template_path("thinking")})
                            .json();
    for (const Json& result : report.at("cases")) {
      if (result.at("change") != "regressed") continue;
      CAPTURE(string_at(result, "case"));
      const Json& failure = result.at("failure");
      CHECK(substance_of(run_curl(workspace, failure)) ==
            substance_of(read_file(string_at(failure, "reply"), 1U << 20U).value()));
      ++lines;
    }
  }
  CHECK(lines >= 3);
}

TEST_CASE_FIXTURE(Workspace, "a curl line holds every request that its failure needs, and a GET is one") {
  const ToolRun restore = run({"compare", "--old", sim(), "--new", sim("--sim-text bad-restore"), "-m",
                               model(), "--checks", "recall", "-o", "json"});
  const Json failure = restore.test_case("recall", "after-cache-restore").at("failure");
  const std::string replies = run_curl(*this, failure);
  CHECK(replace_all(replies, "[DONE]", "").size() == replies.size() - 3 * std::string("[DONE]").size());
  CHECK(replies.ends_with("[DONE]\n\n"));

  const ToolRun gone = run({"compare", "--old", proxied("sound"), "--new", proxied("models-gone"), "-m",
                            model(), "--checks", "api", "-o", "json"});
  const Json get = gone.test_case("api", "models").at("failure");
  CHECK_FALSE(contains(string_at(get, "curl"), "--data"));
  CHECK_HAS(run_curl(*this, get), R"("code":404)");
}
