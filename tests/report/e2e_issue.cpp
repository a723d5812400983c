#include <regex>

#include "llama/server/host.hpp"

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

void check_form(const std::string& issue) {
  CHECK(std::ranges::count(issue, '\n') < 60);
  for (const char* heading :
       {"Name and Version", "Operating systems", "GGML backends", "Hardware", "Models",
        "Problem description & steps to reproduce", "First Bad Commit", "Relevant log output"})
    CHECK_HAS(issue, fmt::format("\n### {}\n", heading));
}

}  // namespace

TEST_CASE_FIXTURE(Workspace, "an issue holds no home folder, user name, host name or key") {
  const std::string home = env["HOME"] = path("home/marguerite");
  env["USER"] = "marguerite";
  const std::string host = describe_host().name;
  const std::string own_model = home + "/it's my models/m.gguf";
  fs::create_directories(fs::path(own_model).parent_path());
  fs::copy_file(model(), own_model);
  const std::string words = fmt::format(
      "error: /data/secret-project/src/x.cpp:7 for marguerite on {} from 10.1.2.3 [fd00::12]:50052 "
      "box.corp.example, in {}/secret project/notes https://files.example/m?sig=SIGNED",
      host, home);
  for (const char* fault :
       {"--sim-fault retype --sim-case string-true", "--sim-fault crash --sim-case unicode",
        "--sim-fault die", "--sim-decode 3000", "--sim-no-such-flag"}) {
    const ToolRun outcome =
        run({"compare",
             "--old",
             sim(),
             "--new",
             sim(fmt::format("{0} --sim-says {1} --sim-last-words {1}", fault, shell_quote(words))),
             "-m",
             own_model,
             "--checks",
             "tools,speed",
             "-p",
             "64",
             "-n",
             "24",
             "--brackets",
             "2",
             "--results",
             home + "/runs",
             "-o",
             "issue",
             "--",
             "--api-key",
             "sk-very-secret"});
    INFO(outcome.out);
    CHECK(outcome.code == 1);
    check_form(outcome.out);
    for (const std::string& secret :
         Strings{"marguerite", path(""), "my models", "secret-project", "10.1.2.3", "fd00", "corp",
                 "secret project", "SIGNED", "sk-very-secret", " on " + host + " "})
      CHECK_FALSE(contains(outcome.out, secret));
    CHECK_HAS(outcome.out, "./m.gguf");
    CHECK_HAS(outcome.out, "Expected: ");
    if (contains(fault, "die")) CHECK_HAS(outcome.out, "Received: it was killed by signal");
    if (contains(fault, "retype")) CHECK_HAS(outcome.out, "\"role\":\"user\"");
  }
}

TEST_CASE_FIXTURE(Workspace, "an issue holds none of the user's text, from a log, a flag or a request") {
  std::string corpus;
  for (int line = 0; line < 200; ++line) corpus += fmt::format("Line {} of the zebrafish diary.\n", line);
  write_file(path("corpus.txt"), corpus);
  write_file(path("zebrafish.jsonl"),
             R"({"messages": [{"role": "user", "content": "zebrafish"}], "max_tokens": 60})");
  const std::string dying =
      "--sim-fault die --sim-last-words 'x.cpp:7: GGML_ASSERT(n > 0) failed in error: zebrafish'";
  const auto issue_of = [&](const std::string& flags, const Words& options) {
    const ToolRun outcome =
        run(Words{"compare", "--old", sim(), "--new", "zebrafish=" + sim(flags), "-m", model(), "-o", "issue",
                  "--extra-body", R"({"user": "zebrafish", "top_k": 7})"} +
            options + Words{"--", "-t", "3", "--sim-says", "zebrafish"});
    INFO(outcome.out, outcome.err);
    CHECK(outcome.code == 1);
    CHECK_FALSE(contains(outcome.out, "zebrafish"));
    CHECK_HAS(outcome.out, "-t 3 --sim-says VALUE");
    return outcome.out;
  };
  CHECK_HAS(issue_of(dying, {"--checks", "speed", "-p", "64", "-n", "24"}),
            "x.cpp:7: GGML_ASSERT(n > 0) failed\n");
  CHECK_HAS(
      issue_of(dying, {"--checks", "speed,session", "--session", "zebrafish.jsonl", "-p", "64", "-n", "24"}),
      "x.cpp:7: GGML_ASSERT failed\n");
  CHECK_HAS(issue_of("--sim-fault retype --sim-case string-true", {"--checks", "tools"}), R"("top_k":7)");
  const std::string scored = issue_of("--sim-loss 6", {"--checks", "quality", "--corpus", "corpus.txt"});
  CHECK_FALSE(std::regex_search(scored, std::regex(R"(\d+, ?\d+, ?\d+)")));
}

TEST_CASE_FIXTURE(Workspace, "a run with no regression makes no issue") {
  run(compare(sim(), sim()) + Words{"--brackets", "2"});
  const ToolRun outcome = run({"report", "run", "-o", "issue"});
  CHECK(outcome.code == 0);
  CHECK(outcome.out.starts_with("Nothing to report"));
  CHECK(run({"history", ".", "-o", "issue"}).code == 2);
}

TEST_CASE_FIXTURE(Workspace,
                  "a maintainer can repeat an issue with nothing but its commands and the scripted model") {
  const ToolRun outcome = run({"compare", "--old", real_build(8224), "--new", real_build(8646), "-m", model(),
                               "--case", "api:chat-schema-reference-forbids", "--out", "run", "-o", "issue"});
  REQUIRE_MESSAGE(outcome.code == 1, outcome.out);
  check_form(outcome.out);
  CHECK_HAS(outcome.out, "None of mine is needed");
  const auto repeat = [&](int build) {
    // The run's own port cannot be bound again so soon.
    const Strings commands = split(std::regex_replace(outcome.out.substr(outcome.out.find("```shell\n")),
                                                      std::regex(R"((--port |0\.1:)\d+)"), "$01$$PORT"),
                                   '\n');
    return shell(
               fmt::format(
                   "PORT=$(python3 -c 'import socket; print(socket.create_server((\"127.0.0.1\", "
                   "0)).getsockname()[1])')\n"
                   "mkdir {0} && cd {0} && cp ../run/cases/scripted-*.gguf . && ln -s {1}/bin/llama-server . "
                   "|| exit\n"
                   "{2} >log 2>&1 &\n{3} --fail --retry 60 --retry-delay 1 --retry-all-errors; kill $!; wait",
                   build, real_build(build), commands[1], commands[2]))
        .out;
  };
  const std::string forbidden = R"(\"size\":\"big\")";
  const std::string on_old = repeat(8224);
  CHECK_HAS(on_old, R"("finish_reason")");
  CHECK_FALSE(contains(on_old, forbidden));
  CHECK_HAS(repeat(8646), forbidden);
}

TEST_CASE_FIXTURE(Workspace,
                  "an issue's title is a sentence, and it has the builds' numbers and the plainest request") {
  const ToolRun outcome =
      run({"compare", "--old", real_build(8224), "--new", real_build(8646), "-m", model(), "--case",
           "api:chat-json-object,api:chat-schema-reference-forbids", "-o", "issue"});
  CHECK_HAS(outcome.out, "## Misc. bug: in llama-server b8646, the format is not enforced");
  CHECK_HAS(outcome.out, "Good: llama-server b8224");
  CHECK_HAS(outcome.out, "json_object");
  CHECK_FALSE(contains(outcome.out, "\\ue0"));
}

TEST_CASE_FIXTURE(Workspace, "an issue says where the model is from, and how to see a leak") {
  const std::string cached = path("hub/models--some-org--Tiny-GGUF/snapshots/0a/tiny.gguf");
  fs::create_directories(fs::path(cached).parent_path());
  fs::copy_file(model(), cached);
  const auto issue_with = [&](const std::string& file) {
    return run({"compare", "--old", sim(), "--new", sim("--sim-leak 1"), "-m", file, "--checks", "memory",
                "-o", "issue"})
        .out;
  };
  CHECK_HAS(issue_with(cached), "from <https://huggingface.co/some-org/Tiny-GGUF>");
  const std::string issue = issue_with(model());
  CHECK_HAS(issue, "which is attached");
  CHECK_HAS(issue, "for i in $(seq 30); do {\ncurl");
  CHECK_HAS(issue, "# The good side had other flags");
}
