#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

constexpr const char* k_timed = "--checks speed -p 400 -n 64 --brackets 1";

}  // namespace

TEST_CASE("the text of timed replies is read, and a flaw that comes back is a regression") {
  for (const auto& [fault, name] : {std::pair("empty-after-8", "lost-text"),
                                    {"stuck-after-24", "repeated-token"},
                                    {"chunks-sent-twice", "extra-text"},
                                    {"marker-leaks", "leaked-marker"},
                                    {"long-prompts-loop", "loop"},
                                    {"broken-characters", "garbled-text"},
                                    {"last-token-lost", "stream-differs"}}) {
    const std::string shown = fault;
    INFO(shown);
    const ToolRun outcome = compare_proxied(fault, k_timed);
    CHECK(outcome.code == 1);
    detail(outcome, "health", name, "regressed");
  }
}

TEST_CASE("a flaw of both sides, and a proxy that joins events, are no regression") {
  CHECK(compare_proxied("empty-after-8", "--checks speed -p 400 -n 64", "empty-after-8").code == 0);
  CHECK(compare_proxied("chunks-joined", "--checks speed -p 400 -n 64").code == 0);
}

TEST_CASE("replies under load are read too") {
  const ToolRun outcome = compare_proxied(
      "empty-after-8", "--checks load --concurrency 2 --requests 8 -p 100 -n 64 --brackets 1");
  CHECK(outcome.code == 1);
  detail(outcome, "health", "lost-text", "regressed");
}

TEST_CASE("errors in warm-ups are reported and counted") {
  const ToolRun outcome = compare_proxied("500-in-warm-ups", "--checks speed -p 400 -n 64");
  CHECK(outcome.code == 3);
  CHECK_HAS(detail(outcome, "health", "errors", "inconclusive"), "HTTP 500");
  CHECK_HAS(outcome.findings("request_failed"), "new: 2 of ");
}

TEST_CASE("a stream of empty deltas is silence") {
  const ToolRun outcome = compare_proxied("endless-empty-deltas", std::string(k_timed) + " --timeout 3s");
  CHECK(outcome.code == 1);
  CHECK_HAS(outcome.findings("server_died"), "silent for 3.0 s in mid-reply");
}

TEST_CASE("a wait that the server's timings leave out is a regression, also where nothing is timed") {
  for (const char* options : {k_timed, "--checks cache"}) {
    const ToolRun outcome = compare_proxied("first-token-late", options);
    CHECK(outcome.code == 1);
    CHECK_HAS(detail(outcome, "health", "hidden-time", "regressed"), "by our clock");
  }
}

TEST_CASE("a crash is a regression also where the old side refuses the request") {
  const Workspace workspace;
  write_file(workspace.path("cases.json"),
             R"({"requests": [{"name": "route", "path": "/v1/responses", "body": {}}]})");
  const ToolRun outcome = workspace.run({"compare", "--old", workspace.proxied("responses-gone"), "--new",
                                         workspace.proxied("crash-on-responses"), "-m", workspace.model(),
                                         "--checks", "api", "--scenarios", "cases.json", "-o", "json"});
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "api", "route", "regressed"), "SIGABRT");
}

TEST_CASE("a silent server that computes or logs has not hung, and one that only spins has in the end") {
  const std::string options = "--checks speed -p 400 -n 64 -r 1 --timeout 1s";
  const Workspace workspace;
  const auto check = [&](const char* fault) {
    return workspace.run(
        Words{"check", "--server", workspace.proxied(fault), "-m", workspace.model(), "-o", "json"} +
        split(options, ' '));
  };
  CHECK(check("long-replies-compute-first").code == 0);
  CHECK(check("long-replies-log-first").code == 0);
  CHECK_HAS(check("long-replies-spin").findings("server_died"), "still busy (--timeout)");
}

TEST_CASE("under load too, a server that is silent on every stream but at work has not hung") {
  const Workspace workspace;
  const auto load = [&](const char* fault) {
    return workspace.run(
        Words{"load", "--server", workspace.proxied(fault), "-m", workspace.model(), "-o", "json"} +
        split("--concurrency 2 --requests 2 -p 400 -n 64 --timeout 1s", ' '));
  };
  const ToolRun working = load("long-replies-log-first");
  CHECK_MESSAGE(working.code == 0, working.reason());
  CHECK(load("long-replies-spin").code == 1);
}

TEST_CASE("a workload's only request is sent again on fresh servers when it breaks off") {
  const ToolRun outcome = compare_proxied("long-replies-cut", std::string(k_timed) + " -r 1");
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "health", "timed-errors", "regressed"), "tried again");
  CHECK_HAS(outcome.reason(), "the reply ended early");
}

TEST_CASE("real 9222: the text of an api reply is read like any other") {
  const ToolRun outcome = compare_real_proxied("completions-leak-marker", "--case api:completions-plain");
  CHECK(outcome.code == 1);
  CHECK_HAS(string_at(outcome.test_case("health", "leaked-marker").at("failure"), "curl"),
            "/v1/completions ");
}

TEST_CASE("real 9222: a check ends when its cases keep crashing a side, and says so") {
  const Workspace workspace;
  const std::string side = real_proxied("crash-on-chat-grammars");
  const ToolRun outcome =
      workspace.run({"compare", "--old", side, "--new", side, "-m", workspace.model(), "--case",
                     "api:chat-plain,api:chat-grammar,api:chat-top-*,api:chat-seed*,api:chat-limit", "--out",
                     "run", "-o", "json"});
  CHECK(filtered(workspace.records("crash"), [](const Json& it) {
          return it.at("ends_check") == true;
        }).size() == 2);
  CHECK_FALSE(contains(outcome.out, "\"case\": \"chat-limit\""));
  CHECK(outcome.effect_of(Ground::check_given_up) == "limit");
  CHECK(outcome.effect_of(Ground::both_crash) == "warning");
}
