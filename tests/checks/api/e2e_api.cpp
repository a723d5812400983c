#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("real 7880 stops enforcing a long string and rewords its refusal and has four slots (long)") {
  const ToolRun outcome = compare_real(6441, 7880, "--checks api", "json-calls");
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "api", "chat-json-schema-long-string", "regressed"), "not enforced");
  CHECK_HAS(detail(outcome, "api", "chat-too-long", "changed"),
            "the error was \"the request exceeds the available context size");
  detail(outcome, "api", "messages-plain", "fixed");
  CHECK_HAS(outcome.findings("setting_changed"), "slots 1 -> 4");
}

TEST_CASE("real 8646 refuses a schema with raw reasoning and fails on half a character (long)") {
  const ToolRun outcome = compare_real(7880, 8646, "--checks api", "thinking");
  CHECK_HAS(detail(outcome, "api", "chat-json-schema-raw-reasoning", "regressed"), "HTTP 400");
  CHECK_HAS(detail(outcome, "api", "chat-invalid-utf8", "regressed"), "HTTP 500");
}

TEST_CASE("real 9222 loses the opening think tag when it streams (long)") {
  const ToolRun outcome = compare_real(8646, 9222, "--checks api", "thinking");
  CHECK_HAS(detail(outcome, "api", "chat-raw-reasoning", "regressed"), "the unstreamed reply \"<think>");
  detail(outcome, "api", "chat-said-reasoning", "both_pass");
}

TEST_CASE("real 9222 reads every part of a request, and one that is dropped is a regression") {
  const ToolRun outcome = compare_real_proxied("second-part-lost", "--checks api");
  CHECK(outcome.code == 1);
  for (const char* name : {"chat-reads-second-part", "messages-reads-second-part"})
    CHECK_HAS(detail(outcome, "api", name, "regressed"), "/messages/0/content/1 does not reach the model");
  for (const char* name : {"chat-reads-late-system", "chat-reads-parameter-description",
                           "messages-reads-tools", "responses-reads-instructions", "chat-grammar-unicode"})
    detail(outcome, "api", name, "both_pass");
}

TEST_CASE(
    "real 9222: grammars that stop working are one regression, and what rests on them is not testable") {
  const ToolRun outcome = compare_real_proxied(
      "grammar-ignored", "--case api:chat-grammar,api:chat-stop,api:chat-top-k,api:chat-plain");
  CHECK(outcome.code == 1);
  detail(outcome, "api", "chat-grammar", "regressed");
  for (const char* name : {"chat-stop", "chat-top-k"})
    CHECK(detail(outcome, "api", name, "not_testable") == "it rests on chat-grammar, which fails");
}

TEST_CASE("a run whose only case fails on both sides does not pass") {
  const ToolRun outcome = compare_proxied("models-gone", "--case api:models", "models-gone");
  CHECK(outcome.code == 4);
  CHECK(outcome.effect_of(Ground::nothing_tested) == "error");
  CHECK_HAS(outcome.reason(), "HTTP 404");
}

TEST_CASE("real 9222: a case that is asked for by itself is judged by itself") {
  detail(compare_real_proxied("grammar-ignored", "--case api:chat-stop"), "api", "chat-stop", "regressed");
}
