#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// With the random model's own ChatML template.
ToolRun compare_api(const Workspace& workspace, int old_number, int new_number, const Words& more) {
  return workspace.run(Words{"compare", "--old", real_build(old_number), "--new", real_build(new_number),
                             "-m", "model.gguf", "-o", "json", "--checks", "api"} +
                       more);
}

Json cases_of(const ToolRun& outcome) {
  return outcome.json().at("cases");
}

}  // namespace

TEST_CASE_FIXTURE(Workspace, "real 7700 ignores ignore_eos and a grammar that it cannot parse (long)") {
  write_file(path("mine.json"), R"({"requests": [
    {"name": "endless", "body": {"messages": [{"role": "user", "content": "Hi"}], "temperature": 0,
                                 "max_tokens": 8, "ignore_eos": true, "logit_bias": [[2, 100]]}},
    {"name": "broken", "body": {"messages": [{"role": "user", "content": "Hi"}], "temperature": 0,
                                "max_tokens": 4, "grammar": "root ::= ("}}]})");
  const ToolRun outcome = compare_api(*this, 7327, 7700, split("--scenarios mine.json -- -t 1 -c 4096", ' '));
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "api", "chat-ignore-eos", "regressed"), "it has 1 token, not 4");
  CHECK_HAS(detail(outcome, "api", "chat-refuses-bad-grammar", "regressed"), "should be refused");
  CHECK_HAS(detail(outcome, "api", "endless", "regressed"), "ignore_eos has no effect");
  CHECK_HAS(detail(outcome, "api", "broken", "regressed"), "answered without its grammar");
}

TEST_CASE_FIXTURE(Workspace, "real 8646 ignores its own grammar and a schema's reference (long)") {
  write_file(path("yes.gbnf"), R"(root ::= "yes")");
  const ToolRun outcome =
      compare_api(*this, 8224, 8646, split("-- -t 1 -c 4096 --top-k 7 --grammar-file yes.gbnf", ' '));
  CHECK_HAS(detail(outcome, "api", "flag-grammar-chat", "regressed"), "no effect");
  CHECK_HAS(detail(outcome, "api", "chat-schema-reference-forbids", "regressed"), "breaks the schema");
  detail(outcome, "api", "flag-top-k", "both_pass");
}

TEST_CASE_FIXTURE(Workspace,
                  "real 6441 stops shifting the context and sends a chunk without choices (long)") {
  const ToolRun outcome = compare_api(*this, 6191, 6441, split("-- -t 1 -c 256 -np 1", ' '));
  CHECK_HAS(detail(outcome, "api", "context-shift", "changed"), "--context-shift turns it on");
  CHECK_HAS(detail(outcome, "api", "chat/empty-choices", "regressed"), "choices[0]");
  // A build of that age would wait for ever for the slot.
  CHECK_HAS(detail(outcome, "api", "native-slot-keeps-cache", "not_testable"), "no slot 1");
}

TEST_CASE_FIXTURE(Workspace, "real 7327 stops echoing the model's name (long)") {
  const ToolRun outcome = compare_api(*this, 6999, 7327, split("-- -t 1 -c 4096", ' '));
  CHECK_HAS(detail(outcome, "api", "chat-model-echo", "changed"), R"(not "my-name")");
}

TEST_CASE_FIXTURE(Workspace, "real 9222 drops a pinned slot's cache and the Ollama routes") {
  const ToolRun outcome = compare_api(*this, 8646, 9222, split("--out run -- -t 1 -c 4096", ' '));
  CHECK_HAS(detail(outcome, "api", "native-slot-keeps-cache", "regressed"), "loses its cache");
  CHECK(outcome.test_case("api", "native-slot-keeps-cache").at("cure") == "--no-cache-idle-slots");
  CHECK_HAS(detail(outcome, "api", "ollama-tags", "changed"), "HTTP 404");
  CHECK_HAS(to_text(outcome.json().at("card").at("changed")), "Ollama clients");
  // It is confirmed before the user's model is loaded.
  const Strings purposes = mapped(records("launch"), [](const Json& it) { return string_at(it, "purpose"); });
  CHECK_HAS(join(purposes, " "), "stand_in stand_in confirm_stand_in confirm_stand_in preflight");
  CHECK_HAS(outcome.err, "so far: REGRESSION");
  for (const char* name : {"props", "slot-restore", "metrics-count", "infill-order", "tokenize-pieces"})
    CHECK(has(Words{"both_pass", "changed"}, string_at(outcome.test_case("api", name), "change")));
}

TEST_CASE("a sampler that is accepted and ignored is a regression, and only that one") {
  const ToolRun outcome = compare_real_proxied("top-p-ignored", "--checks api");
  for (const char* name : {"sampler-top-p", "chat-top-p", "responses-top-p"})
    CHECK_HAS(detail(outcome, "api", name, "regressed"), "the setting has no effect");
  for (const Json& it : cases_of(outcome)) {
    const std::string name = string_at(it, "case");
    if (name.starts_with("sampler-") && name != "sampler-top-p") detail(outcome, "api", name, "both_pass");
  }
}

TEST_CASE_FIXTURE(Workspace, "a variable that only old's help lists is a lost setting") {
  env["LLAMA_ARG_KV_SPLIT"] = "1";
  env["LLAMA_ARG_OF_NO_BUILD"] = "1";
  const Words command = split("compare -m model.gguf -o json --checks memory --old " + real_build(6441) +
                                  " --new " + real_build(9222),
                              ' ');
  const ToolRun outcome = run(command + split("-- -t 1 -c 512", ' '));
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "settings", "LLAMA_ARG_KV_SPLIT", "regressed"), "set LLAMA_ARG_KV_UNIFIED too");
  env["LLAMA_ARG_KV_UNIFIED"] = "1";
  CHECK(run(command + split("-- -t 1 -c 512", ' ')).code == 0);
}

TEST_CASE_FIXTURE(Workspace, "requests that no check sends are named in the first line") {
  write_file(path("mine.json"), R"({"requests": [{"name": "props", "path": "/props"}]})");
  const ToolRun outcome = run({"check", "--server", sim(), "-m", model(), "--checks", "cache", "--scenarios",
                               "mine.json", "-o", "json"});
  CHECK(outcome.effect_of(Ground::partly_tested) == "caveat");
  CHECK_HAS(outcome.findings("input_doubtful"), "add api to --checks");
}

TEST_CASE_FIXTURE(Workspace, "a real build against itself reports nothing, five times over (long)") {
  write_file(path("talk.jsonl"), R"({"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 4})");
  for (int round = 0; round < 5; ++round) {
    const ToolRun outcome = compare_real(
        9222, 9222,
        "--checks api,parser,cancel --session " + path("talk.jsonl") + " --brackets 1 --margin 99",
        round % 2 == 0 ? "json-calls" : "xml-calls", " -c 8192 --top-k 20 --metrics");
    for (const Json& it : cases_of(outcome))
      CHECK_MESSAGE(has(Words{"both_pass", "both_fail", "not_testable"}, string_at(it, "change")),
                    to_text(it));
  }
}
