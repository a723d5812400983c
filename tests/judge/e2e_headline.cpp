#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE_FIXTURE(Workspace, "with -q the same build on both sides is one line, and a plain pass none") {
  const Words command = {"compare", "--old", sim(), "-m", model(), "--checks", "cache", "-q", "--new"};
  const ToolRun same = run(command + Words{sim()});
  CHECK(same.code == 0);
  CHECK(split(trim(same.out), '\n').size() == 1);
  CHECK_HAS(same.out, "but both sides are the same build");
  CHECK(run(command + Words{sim("-t 2")}).out == "");
}

TEST_CASE_FIXTURE(
    Workspace, "what was not tested is in the headline and in JSON, and a named check must test something") {
  const Words command = {"compare", "--old", sim(), "--new", sim("-t 2"), "-m",
                         model(),   "-p",    "200", "-n",    "24",        "-q"};
  const ToolRun by_default = run(command);
  CHECK(by_default.code == 0);
  CHECK_HAS(by_default.out, "PASS, with a caveat");
  CHECK_HAS(by_default.out, "but parser was not tested");

  const ToolRun named = run(command + Words{"--checks", "parser,cache", "-o", "json"});
  CHECK(named.code == 3);
  const Json untested = named.json().at("not_tested");
  REQUIRE(untested.size() == 1);
  CHECK(untested[0].at("check") == "parser");
  CHECK(untested[0].at("whole") == true);

  const ToolRun known = run(command + Words{"--checks", "parser,cache", "--accept", "parser:*"});
  CHECK(known.code == 0);
  CHECK(known.out == "");
}

TEST_CASE_FIXTURE(Workspace, "a pass says how many cases fail on both sides") {
  const auto reason_with = [&](const std::string& cache) {
    const std::string flag = "--sim-cache " + cache;
    const ToolRun outcome = run({"compare", "--old", sim(flag), "--new", sim(flag + " -t 2"), "-m", model(),
                                 "--checks", "cache", "-o", "json"});
    CHECK(outcome.code == (cache == "on" ? 0 : 4));
    return outcome.reason();
  };
  CHECK(reason_with("off").starts_with("no case works on either side"));
  // The simulated server keeps one conversation, so it still fails after-another-request.
  CHECK(reason_with("on").ends_with("; 1 case failed before the change too"));
}

TEST_CASE("a lost optional field is a change, and a lost promised one a regression (long)") {
  const ToolRun optional = compare_real_proxied("fingerprint-gone", "--checks api,parser");
  CHECK(optional.code == 0);
  CHECK_HAS(detail(optional, "api", "chat-said-plain", "changed"), "system_fingerprint is gone");
  // Words ahead of the flags, as in `llama serve`, reach the scripted model's launches too.
  detail(optional, "parser", "control", "both_pass");
  detail(compare_real_proxied("usage-gone", "--checks api,parser"), "api", "chat/usage", "regressed");
}

TEST_CASE_FIXTURE(Workspace,
                  "the headline names the worst harm, and the report gives what would accept it all") {
  const Words command = {"compare",
                         "--old",
                         proxied("sound"),
                         "--new",
                         proxied("completions-gone", "--sim-cache off --sim-text gibberish"),
                         "-m",
                         model(),
                         "--checks",
                         "api,cache,recall"};
  const ToolRun outcome = run(command);
  CHECK_HAS(split(outcome.out, '\n').front(), "gibberish");
  CHECK_HAS(outcome.out, "received: the reply is gibberish");
  const Words accept =
      split_words(split(outcome.out.substr(outcome.out.find("  --accept ")), '\n').front(), {});
  REQUIRE(accept.size() == 2);
  CHECK_HAS(accept[1], "cache:next-turn");
  CHECK(run(command + accept).code == 0);
}

TEST_CASE("a crash in an accepted case is a caveat, and a refusal there is none") {
  const std::string options = "--checks api --accept api:chat-*logprobs";
  const ToolRun crash = compare_proxied("crash-on-logprobs", options);
  CHECK(crash.code == 0);
  CHECK(crash.effect_of(Ground::crash_accepted) == "caveat");
  const ToolRun refusal = compare_proxied("models-gone", "--checks api --accept api:models");
  CHECK_HAS(refusal.reason(), "; new fails 1 accepted case");
  CHECK(refusal.effect_of(Ground::crash_accepted).empty());
}

TEST_CASE_FIXTURE(Workspace, "a side that does not start is told why, and offered no --accept") {
  const ToolRun outcome = run(compare(
      sim(),
      write_script(path("faulty/llama-server"), "echo 'error: invalid argument: -x'; exit 1").string()));
  CHECK_HAS(outcome.reason(), "new does not start: it exited with code 1: error: invalid argument: -x");
  CHECK(compare_proxied("no-done", "--checks api").json().at("accept") == "");
}

TEST_CASE("a refusal that comes with status 200 is a regression") {
  CHECK_HAS(
      detail(compare_real_proxied("errors-as-200", "--checks api"), "api", "chat-no-messages", "regressed"),
      "refused with HTTP 400, and now with an error inside a 200");
}

TEST_CASE("--accept covers requests that failed under load") {
  const std::string options = "--checks load --concurrency 8 --requests 200 -p 100 -n 20 --brackets 1";
  CHECK(compare_proxied("503-when-concurrent", options).effect_of(Ground::requests_fail) == "regression");
  const Json report = compare_proxied("503-when-concurrent", options + " --accept load:*").json();
  CHECK(std::ranges::any_of(report.at("cases"), [](const Json& it) {
    return it.at("check") == "load" && it.at("accepted") == true;
  }));
  CHECK_FALSE(contains(string_at(report, "reason"), "requests failed at c8"));
}

TEST_CASE_FIXTURE(Workspace, "a sampler flag that real 9222 no longer shows is in the headline") {
  const std::string server = real_build(9222) + "/bin/llama-server";
  write_file(path("deaf"), fmt::format("#!/bin/sh\nexec {} \"$@\" --temp 0.8\n", server));
  fs::permissions(path("deaf"), fs::perms::owner_all);
  const auto reason_with = [&](const std::string& new_side) {
    return run({"compare", "--old", server, "--new", new_side, "-m", model(), "--checks", "memory", "-o",
                "json", "--", "-t", "1", "--temp", "0.3"})
        .reason();
  };
  CHECK_HAS(reason_with("./deaf"), "it seems to ignore --temp 0.3: its /props says 0.8");
  CHECK_FALSE(contains(reason_with(server), "ignore"));
}
