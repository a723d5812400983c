#include <csignal>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

constexpr const char* k_recorded_key = "sk-0123456789abcdefghij";

struct RunningRecorder {
  RunningRecorder(const Workspace& workspace, const std::string& server) {
    const fs::path log = workspace.path("record.log");
    fs::remove(log);
    process.emplace(
        Invocation{{tool_path(), "record", "--server", server, "--listen", "0", workspace.path("talk.jsonl")},
                   workspace.env},
        log, Words());
    REQUIRE(eventually([&] { return contains(workspace.read("record.log"), "Ctrl-C"); }));
    const std::string said = workspace.read("record.log");
    url = said.substr(said.find("http://"), said.find(". Its") - said.find("http://"));
  }

  std::optional<Process> process;
  std::string url;
};

std::string curl_chat(const std::string& url, const std::string& fields, const std::string& flags = "") {
  return fmt::format(
      R"(curl -sN {} {}/v1/chat/completions -H 'Content-Type: application/json' -d '{{"messages": [{{"role": "user", "content": "Hi"}}], {}}}')",
      flags, url, fields);
}

}  // namespace

TEST_CASE_FIXTURE(Workspace, "record passes replies on unchanged, and stores no key or cookie") {
  const RunningSim server(*this, {"--api-key", k_recorded_key});
  RunningRecorder recorder(*this, "http://" + server.address);
  CHECK(recorder.url.starts_with("http://127.0.0.1:"));
  const std::string headers =
      fmt::format("-i -H 'Authorization: Bearer {}' -H 'Cookie: crumb'", k_recorded_key);
  const std::string fields =
      R"("stream": true, "max_tokens": 9, "cache_prompt": false, "api_key": "short", "mcp_servers": [{"authorization_token": "short"}], "extra": {"provider": [{"api_key": "short"}]})";
  const std::string direct = shell(curl_chat("http://" + server.address, fields, headers)).out;
  CHECK_HAS(direct, "[DONE]");
  for (const char* framing : {"", " -H 'Transfer-Encoding: chunked'"})
    CHECK(shell(curl_chat(recorder.url, fields, headers + framing)).out == direct);
  CHECK_HAS(shell("curl -si " + recorder.url + "/props?key=crumb").out, "401");
  recorder.process->stop();
  CHECK(recorder.process->wait(60).value_or(Exit{.code = -1}).code == 0);

  const Words lines = split(trim(read("talk.jsonl")), '\n');
  REQUIRE(lines.size() == 5);
  CHECK(Json::parse(lines[3]).at("body") == Json::parse(lines[1]).at("body"));
  CHECK(Json::parse(lines[4]).at("tokens") == 9);
  for (const char* secret : {k_recorded_key, "crumb", "short"})
    CHECK_FALSE(contains(read("talk.jsonl"), secret));
  CHECK(fs::status(path("talk.jsonl")).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE_FIXTURE(
    Workspace, "a stream arrives before it ends, and a kill loses no request that is still being answered") {
  const RunningSim server(*this, {"--sim-decode", "20"});
  {
    const RunningRecorder recorder(*this, "http://" + server.address);
    // The whole reply would take ten minutes.
    CHECK_HAS(shell(curl_chat(recorder.url, R"("stream": true, "max_tokens": 12000)") + " | head -n 5").out,
              "content");
    REQUIRE(eventually([&] { return contains(read("talk.jsonl"), "12000"); }));
    kill(recorder.process->family().at(0), SIGKILL);
  }
  CHECK_HAS(read("talk.jsonl"), "12000");
  write_file(path("talk.jsonl"), read("talk.jsonl") + R"({"request":999,"pa)");
  const RunningRecorder again(*this, "http://" + server.address);
  shell(curl_chat(again.url, R"("max_tokens": 2)"));
  CHECK(eventually([&] { return contains(read("talk.jsonl"), R"("tokens":2)"); }));
  CHECK(shell("jq -s 'map(select(.request)) | length' talk.jsonl").out == "2\n");
  CHECK_HAS(run({"record", "--server", "http://" + server.address, "--listen", "0", "talk.jsonl"}).err,
            "another `record`");
}

TEST_CASE_FIXTURE(Workspace, "record names what is wrong, and overwrites nothing") {
  const std::string gone = "http://" + RunningSim(*this, {}).address;
  write_file(path("notes.txt"), "mine");
  const auto refusal = [&](const std::string& server, const std::string& address, const char* file) {
    const ToolRun outcome = run({"record", "--server", server, "--listen", address, file});
    CHECK(outcome.code == 2);
    return outcome.err;
  };
  CHECK_HAS(refusal(gone, "0", "notes.txt"), "exists and is not a recording");
  CHECK(read("notes.txt") == "mine");
  CHECK_HAS(refusal(gone, "port", "a"), "give a port");
  CHECK_HAS(refusal("llama-server", "0", "a"), "is not a URL");
  CHECK_HAS(refusal(gone, gone.substr(7), "a"), "the server's own address");
  CHECK_FALSE(is_file(path("a")));
  const RunningRecorder recorder(*this, gone);
  CHECK_HAS(shell(curl_chat(recorder.url, R"("n": 1)", "-i")).out, "502 Bad Gateway");
}

TEST_CASE_FIXTURE(Workspace,
                  "the real SDKs are recorded, and their session fails a side with --no-cache-prompt") {
  const std::string build = real_build(9222);
  const std::string python = fs::path(build).parent_path() / "clients/bin/python";
  if (!is_program(python)) skip_without("the openai and anthropic packages, which scripts/test installs");
  const Words flags = {"-t", "1", "-c", "4096", "--chat-template-file", template_path("json-calls")};
  const std::string port = split(RunningSim(*this, {}).address, ':')[1];
  {
    // The bias keeps the random model's text sound.
    const Process server({Words{build + "/bin/llama-server", "-m", model(), "--port", port, "--api-key",
                                k_recorded_key, "-l", "300+100"} +
                              flags,
                          env},
                         path("server.log"), {});
    const std::string url = "http://127.0.0.1:" + port;
    REQUIRE(eventually([&] { return shell("curl -sf " + url + "/health").code == 0; }));
    const RunningRecorder recorder(*this, url);
    const auto talk = [&](const std::string& to) {
      return shell(fmt::format("{} {}/tests/flows/recorder/clients.py {} {}", python, BRACKET_SOURCE, to,
                               k_recorded_key));
    };
    const ToolRun recorded = talk(recorder.url);
    REQUIRE_MESSAGE(recorded.code == 0, recorded.err);
    CHECK(recorded.out == talk(url).out);
  }
  CHECK(shell("jq -j 'select(.reply) | .tokens' talk.jsonl").out == "888888");
  for (const char* secret : {k_recorded_key, "crumb"}) CHECK_FALSE(contains(read("talk.jsonl"), secret));

  const ToolRun outcome =
      run(Words{"compare",    "--old", build,      "--new",   build,       "--new-args=--no-cache-prompt",
                "-m",         model(), "--checks", "session", "--session", "talk.jsonl",
                "--brackets", "1",     "-o",       "json",    "--out",     "run",
                "--",         "-l",    "300+100"} +
          flags);
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "session", "talk.jsonl/cache", "regressed"),
            "100% of what old takes from its cache, in turns 2, 3");
  detail(outcome, "session", "talk.jsonl/errors", "both_pass");
  CHECK_FALSE(contains(outcome.out + outcome.err + stored(), "heron"));
}
