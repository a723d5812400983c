#include <csignal>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// The new side ends its replies after half of the 24 tokens.
struct Toy : Workspace {
  Toy() { binary = BRACKET_TOY; }

  ToolRun compare_with(const Words& options) const {
    return run(Words{"compare", "--old", sim(), "--new", sim("--sim-fault short"), "-m", model(), "-o",
                     "json", "--out", "run"} +
               options);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Toy,
                  "a check from outside gets a flag, help and completion, and is off until it is asked for") {
  const std::string help = run({"compare", "--help-all"}).out;
  CHECK_HAS(help, "--least-greeting N");
  CHECK_HAS(help, ", toy");
  CHECK_FALSE(contains(run({"load", "--help-all"}).out, "--least-greeting"));
  const ToolRun completion = shell(fmt::format(
      "source <({} completion bash); COMP_WORDS=(x check --least-g); COMP_CWORD=2; "
      "_llama_bracket x --least-g check; echo $COMPREPLY; _llama_bracket x toy --checks; echo $COMPREPLY",
      BRACKET_TOY));
  CHECK(completion.out == "--least-greeting\ntoy\n");

  const Words dry_run = {"check", "--server", sim(), "-m", model(), "--checks", "cache", "--dry-run"};
  CHECK_HAS(run(dry_run).out, "model.gguf: cache\n");
  CHECK_HAS(run(dry_run + Words{"--least-greeting", "3"}).out, "model.gguf: cache, toy\n");
  CHECK_HAS(run(dry_run + Words{"--least-greeting", "many"}).err, "--least-greeting 'many'");
}

TEST_CASE_FIXTURE(Toy,
                  "a check from outside gets a stored record, a part in the verdict and all seven formats") {
  const ToolRun outcome = compare_with({"--checks", "toy", "--least-greeting", "20"});
  CHECK(outcome.code == 1);
  CHECK(outcome.json().at("reason") == "toy case greeting fails: 12 tokens, against a limit of 20");
  CHECK(outcome.json().at("toy") == Json::parse(R"([{"model": "model.gguf", "side": "new", "tokens": 12}])"));
  REQUIRE(tries("toy").size() == 2);
  CHECK(tries("toy")[0].at("values").at("tokens") == 24);
  CHECK(run({"report", "run", "-o", "json"}).out == outcome.out);
  for (const auto& [format, part] : std::initializer_list<std::pair<const char*, const char*>>{
           {"text", "new greets in 12 tokens"},
           {"md", "new greets in 12 tokens"},
           {"html", "new greets in 12 tokens"},
           {"csv", "measure,toy,model.gguf,new,,greeting,tokens,,12,"},
           {"junit", R"(new: toy" name="greeting"><failure)"},
           {"prom", R"(llama_bracket_toy_tokens{model="model.gguf",metric="greeting",side="new"} 12)"}})
    CHECK_HAS(run({"report", "run", "-o", format}).out, part);
}

TEST_CASE_FIXTURE(Toy, "a check from outside gets a probe key and --accept") {
  write_file(path("probe.yaml"), "checks:\n  toy:\n    least-greeting: 13\n");
  const Words probe = {"run", "probe.yaml", "--old", sim(), "--new", sim("--sim-fault short"),
                       "-m",  model(),      "-o",    "json"};
  CHECK(run(probe).code == 1);
  CHECK(run(probe + Words{"--least-greeting", "12"}).code == 0);
  const ToolRun accepted = run(probe + Words{"--accept", "toy:greeting"});
  CHECK(accepted.code == 0);
  CHECK(accepted.test_case("toy", "greeting").at("accepted") == true);
}

TEST_CASE_FIXTURE(Toy, "a check from outside is resumed with its settings, and its finished cases are kept") {
  REQUIRE(compare_with({"--checks", "toy", "--least-greeting", "20"}).code == 1);
  // As a kill would leave it, just after the new side's record.
  const std::string whole = read("run/records.jsonl");
  write_file(path("run/records.jsonl"),
             whole.substr(0, whole.find('\n', whole.rfind(R"("name":"greeting","variant")")) + 1));
  CHECK(run({"report", "run"}).code == 1);

  const ToolRun resumed = run({"resume", "run", "-o", "json"});
  CHECK(resumed.code == 1);
  CHECK_HAS(resumed.findings("resumed"), "was resumed");
  CHECK(tries("toy").size() == 2);
  CHECK(resumed.json().at("toy").size() == 1);
  CHECK(resumed.test_case("toy", "greeting").at("detail") == "12 tokens, against a limit of 20");
}

TEST_CASE_FIXTURE(Toy, "every request that a server sees has been reported, under its phase") {
  run({"check",
       "--server",
       sim(),
       "-m",
       model(),
       "--checks",
       "speed,spec,load,cache,recall,counts",
       "-p",
       "200",
       "-n",
       "24",
       "-r",
       "2",
       "--spec-context",
       "0",
       "--concurrency",
       "2",
       "--requests",
       "5",
       "--out",
       "run"});
  REQUIRE(tries("counts").size() == 1);
  const Json counts = tries("counts")[0].at("values");
  CHECK(counts.at("timed") == records("sample").size());
  CHECK(counts.at("traffic") == 5);
  for (const char* phase : {"connect", "warm_up", "sizing", "timed", "test_case"})
    CHECK(counts.at(phase) > 0);
  const Json arm = journal("launch").back().at("pid");
  const auto seen =
      std::ranges::count_if(journal("request"), [&](const Json& it) { return it.at("pid") == arm; });
  int completions = 0;
  for (const char* phase : {"preflight", "warm_up", "timed", "traffic", "test_case"})
    completions += counts.at(phase).get<int>();
  CHECK(completions == seen);
}

TEST_CASE_FIXTURE(Toy, "the example of docs/code.md tells every change apart") {
  const auto change = [&](const std::string& old_flags, const std::string& new_flags) {
    return run({"compare", "--old", sim(old_flags), "--new", sim(new_flags), "-m", model(), "-o", "json",
                "--checks", "brevity", "--least-reply", "20"})
        .test_case("brevity", "hello")
        .at("change");
  };
  const std::string fault = "--sim-fault short";
  CHECK(change("", "") == "both_pass");
  CHECK(change("", fault) == "regressed");
  CHECK(change(fault, "") == "fixed");
  CHECK(change(fault, fault) == "both_fail");
  for (const auto& [flags, code] : {std::pair<std::string, int>("", 0), {fault, 1}})
    CHECK(run({"check", "--server", sim(flags), "-m", model(), "--checks", "brevity", "--least-reply", "20"})
              .code == code);
}

TEST_CASE_FIXTURE(Toy, "a request that an interrupt breaks off is not held against the server") {
  const pid_t tool = start({"compare", "--old", sim(), "--new", sim("--sim-fault hang"), "-m", model(),
                            "--checks", "brevity", "--out", "run"});
  REQUIRE(eventually([&] {
    return std::ranges::count_if(journal("request"), [](const Json& it) { return it.at("timed") == true; }) ==
           2;
  }));
  kill(tool, SIGINT);
  CHECK(finish(tool).code == 3);
  CHECK(tries("brevity").size() == 1);
}

TEST_CASE_FIXTURE(Toy, "retries that could test nothing do not clear a failure") {
  const ToolRun outcome = compare_with({"--checks", "once"});
  CHECK(outcome.code == 3);
  CHECK(outcome.test_case("once", "only-once").at("change") == "inconclusive");
  CHECK(tries("once", true).empty());
}
