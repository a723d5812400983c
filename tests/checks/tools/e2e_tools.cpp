#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Tools : Workspace {
  ToolRun compare_tools(const std::string& old_flags, const std::string& new_flags,
                        const Words& more = {}) const {
    fs::remove_all(path("run"));
    return run(Words{"compare", "--old", sim(old_flags), "--new", sim(new_flags), "-m", model(), "--checks",
                     "tools", "--seed", "1", "-o", "json", "--out", "run"} +
               more);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Tools, "by default tool calls are checked before speed and in the same arms") {
  const ToolRun outcome = run({"compare", "--old", sim(), "--new", sim(), "-m", model(), "-p", "200", "-n",
                               "24", "--extra-body", R"({"top_k": 7})", "-o", "json", "--out", "run"});
  CHECK(outcome.code == 0);
  CHECK(outcome.arms() == "old new old new old");
  CHECK(outcome.test_case("parser", "control").at("change") == "not_testable");
  CHECK(outcome.test_case("tools", "second-turn").at("change") == "both_pass");
  CHECK(outcome.test_case("tools", "parallel").at("detail") == "old: 0 of 2 failed; new: 0 of 2 failed");
  const std::string stored_records = read_file(path("run/records.jsonl"), 1U << 24U).value();
  CHECK(stored_records.find(R"("type":"try")") < stored_records.find(R"("type":"sample")"));
  for (const auto& request : journal("request")) CHECK_FALSE(request.at("top_k").is_null());
  CHECK(journal("request").front().at("top_k") == 7);
}

TEST_CASE_FIXTURE(Tools, "a retyped string is a regression that curl can repeat") {
  const ToolRun outcome = compare_tools("", "--sim-fault retype --api-key sk-own-secret");
  CHECK(outcome.code == 1);
  CHECK(outcome.arms() == "old new old");
  const Json found = outcome.test_case("tools", "string-true");
  CHECK(found.at("change") == "regressed");
  CHECK(
      found.at("detail") ==
      R"(old: 0 of 2 failed; new: 2 of 2 failed, a value has the wrong type. In write_file.content, expected "true", received true (boolean); )"
      "tried again, it failed 4 of 4 times on new and 0 of 4 on old");
  CHECK_HAS(string_at(found.at("failure"), "curl"),
            "Bearer $API_KEY\" --data-binary @" + string_at(found.at("failure"), "request"));
  CHECK_HAS(read_file(string_at(found.at("failure"), "request"), 9999).value(), "four characters");
  CHECK_HAS(read_file(string_at(found.at("failure"), "reply"), 9999).value(), R"(\"content\":true)");
  CHECK_HAS(run({"report", "run"}).out, "repeat:   curl ");
  CHECK_FALSE(contains(stored() + outcome.out, "sk-own-secret"));

  CHECK(compare_tools("--sim-fault retype", "").test_case("tools", "string-true").at("change") == "fixed");
  CHECK(compare_tools("--sim-fault retype", "--sim-fault retype").code == 0);
  CHECK(compare_tools("", "--sim-fault retype", {"--interleave"}).code == 1);
}

TEST_CASE_FIXTURE(Tools, "a fault of one try in four is a regression and slips on both sides are not") {
  const ToolRun rare = compare_tools("", "--sim-fault slip --sim-case array-of-objects --sim-rate 0.25",
                                     {"--tool-tries", "5"});
  CHECK(rare.test_case("tools", "array-of-objects").at("change") == "regressed");
  const ToolRun slips =
      compare_tools("--sim-fault slip --sim-rate 0.3", "--sim-fault slip --sim-rate 0.3001");
  CHECK(has(std::array{0, 3}, slips.code));
  CHECK(tries("tools", true).size() > 100);
}

TEST_CASE_FIXTURE(Tools, "a server that crashes on one case is restarted and the rest still run") {
  const ToolRun outcome = compare_tools("", "--sim-fault crash --sim-case unicode");
  CHECK(outcome.code == 1);
  CHECK(outcome.test_case("tools", "unicode").at("failure").at("kind") == "crashed");
  CHECK(outcome.test_case("tools", "no-tool-needed").at("change") == "both_pass");
  CHECK_HAS(outcome.findings("server_died"), "SIGABRT");
  for (const auto& launch : journal("launch")) CHECK_FALSE(is_alive(launch.at("pid")));
}

TEST_CASE_FIXTURE(Tools, "a model that makes no calls costs few requests unless the other side does") {
  CHECK(compare_tools("--sim-fault slip", "--sim-fault slip").test_case("tools", "unicode").at("change") ==
        "not_testable");
  CHECK(compare_tools("--sim-fault slip", "").test_case("tools", "unicode").at("change") != "not_testable");
  CHECK(compare_tools("", "--sim-fault slip").test_case("tools", "unicode").at("change") == "regressed");
}

TEST_CASE_FIXTURE(Tools, "check names reasoning that used up the budget and no-think cures it") {
  const Words check = {"check", "--server", sim("--sim-fault thinks"), "-m", model(), "--checks", "tools",
                       "-o",    "json"};
  const ToolRun thinking = run(check);
  CHECK(thinking.code == 1);
  CHECK(thinking.test_case("tools", "get-time").at("failure").at("kind") == "reasoning_used_budget");
  const ToolRun direct = run(check + Words{"--no-think"});
  CHECK(direct.code == 0);
  CHECK(direct.test_case("tools", "get-time").at("change") == "pass");
}

TEST_CASE_FIXTURE(Tools, "the parser of a running server is not testable") {
  const RunningSim server(*this, {});
  const ToolRun outcome = run({"compare", "--old", sim(), "--new", "http://" + server.address, "-m", model(),
                               "--checks", "parser", "-o", "json"});
  CHECK(outcome.code == 4);
  CHECK_HAS(string_at(outcome.json(), "reason"), "nothing was testable: new is a URL");
}

TEST_CASE_FIXTURE(Tools, "a slip on old does not hide a server error on new") {
  const ToolRun outcome =
      compare_tools("--sim-fault slip --sim-case unicode", "--sim-fault refuse --sim-case unicode");
  CHECK(outcome.test_case("tools", "unicode").at("change") == "regressed");
  CHECK(compare_tools("--sim-fault refuse --sim-case unicode", "--sim-fault slip --sim-case unicode")
            .test_case("tools", "unicode")
            .at("change") == "both_fail");
}

TEST_CASE_FIXTURE(Tools, "when no call works on either side the verdict says so") {
  const ToolRun refused = compare_tools("--sim-fault refuse", "--sim-fault refuse");
  CHECK(refused.code == 4);
  CHECK_HAS(string_at(refused.json(), "reason"), "requires --jinja");
  const ToolRun silent =
      compare_tools("--sim-fault thinks", "--sim-fault thinks", {"--extra-body", R"({"max_tokens": 77})"});
  CHECK(silent.code == 4);
  CHECK_HAS(silent.reason(),
            "no call worked on either side: the reasoning uses up max_tokens; try --no-think");
  CHECK_HAS(stored(), R"("max_tokens":77)");
}

TEST_CASE_FIXTURE(Tools,
                  "calls that come out as text on both sides get an example and a cure, after three cases") {
  const ToolRun outcome = compare_tools("--sim-fault unparsed", "--sim-fault unparsed");
  CHECK_HAS(outcome.reason(), "the calls come out as text");
  CHECK_HAS(outcome.findings("fails_on_both"), "--chat-template-file");
  CHECK_HAS(outcome.findings("fails_on_both"), "<tool_call>{");
  CHECK(tries("tools").size() < 2 * 30);
  CHECK(outcome.test_case("tools", "unicode").at("change") == "not_testable");
}
