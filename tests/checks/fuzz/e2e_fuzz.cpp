#include <csignal>
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Fuzzing : Workspace {
  ToolRun compare_on(const std::string& family, int old_number, int new_number, const Words& options) const {
    run({"model", family, "family.gguf"});
    return run(Words{"compare", "--old", real_build(old_number), "--new", real_build(new_number), "-m",
                     "family.gguf", "--out", "run", "-o", "json"} +
               options + Words{"--", "-t", "1", "--jinja"});
  }
};

}  // namespace

TEST_CASE_FIXTURE(Fuzzing, "the search finds a schema that kills b8224, shrinks it, and confirms it") {
  const ToolRun outcome = compare_on("moe", 8646, 8224, {"--case", "fuzz:schema/*"});
  CHECK(outcome.code == 1);
  const Json found = outcome.test_case("fuzz", "schema/alive/group=non-capturing+pattern=yes");
  CHECK(found.at("change") == "regressed");
  CHECK_HAS(read_file(string_at(found.at("failure"), "request"), 1U << 20U).value_or(""), "^id(?:a)$");
  CHECK(!tries("fuzz", true).empty());
  CHECK(std::ranges::any_of(records("launch"), [](const Json& it) { return it.at("purpose") == "restart"; }));
  CHECK_HAS(run({"report", "run", "-o", "issue"}).out, "(?:a)");
}

TEST_CASE_FIXTURE(Fuzzing, "a found case runs by its name, and can be accepted") {
  const std::string name = "fuzz:reply/said.content/reasoning-names-a-call=yes+tools=yes";
  CHECK(compare_on("moe", 8646, 8224, {"--case", name}).code == 1);
  CHECK_HAS(run({"report", "run", "-o", "issue", "--case", name}).out, "where the model wrote");
  CHECK(run({"report", "run", "-o", "issue", "--case", "fuzz:schema/*"}).code == 2);
  CHECK(run({"report", "run", "--case", name}).code == 2);
  CHECK(records("fuzz_search").empty());
  fs::remove_all(path("run"));
  CHECK(compare_on("moe", 8646, 8224, {"--case", name, "--accept", name}).code == 0);
  fs::remove_all(path("run"));
  CHECK(compare_on("moe", 8646, 9222, {"--case", name}).code == 0);
  CHECK(compare_on("moe", 8646, 9222, {"--case", name + "+calls=nine"}).code == 2);
}

TEST_CASE_FIXTURE(Fuzzing, "bisect finds the build that broke a generated case") {
  REQUIRE(compare_on("moe", 7700, 8224,
                     {"--case", "fuzz:reply/said.content/reasoning-names-a-call=yes+tools=yes"})
              .code == 1);
  const ToolRun search =
      run({"bisect", "run", "--builds", real_build(7700), real_build(7880), real_build(8224)});
  CHECK(search.code == 0);
  CHECK_HAS(split(search.out, '\n')[0], real_build(8224));
}

TEST_CASE_FIXTURE(Fuzzing, "a pass tells of a named case that could not be tested") {
  const ToolRun outcome = compare_on(
      "moe", 9222, 9222,
      {"--case", "fuzz:reply/said.toolcall/calls=two", "--case", "fuzz:history/no-error/calls=one"});
  CHECK_HAS(run({"report", "run"}).out, "fuzz reply/said.toolcall/calls=two (");
  detail(outcome, "fuzz", "reply/said.toolcall/calls=two", "not_testable");
}

TEST_CASE_FIXTURE(Fuzzing, "a released case that a law has replaced still runs by its name") {
  const Strings released = split(
      "chat-said-text messages-said-text responses-said-text chat-said-stop-list chat-said-stop-string "
      "messages-said-stop messages-said-limit responses-said-limit chat-said-raw-reasoning",
      ' ');
  Words options = {"--accept", "api:chat-said-text"};
  for (const auto& name : released) append(options, {"--case", "api:" + name});
  const ToolRun outcome = compare_on("moe", 8646, 9222, options);
  const Json cases = outcome.json().at("cases");
  CHECK(cases.size() == released.size());
  for (const Json& it : cases) CHECK_MESSAGE(it.at("change") != "not_testable", to_text(it));
  detail(outcome, "fuzz", "reply/stream.content/api=messages+stop=hit", "both_pass");
}

TEST_CASE_FIXTURE(Fuzzing, "the curl line of a sequence kills the server that it names") {
  const std::string name = "state/alive/step1=restore-erased";
  const ToolRun outcome = compare_on("random", 6191, 5649, {"--case", "fuzz:" + name});
  REQUIRE(outcome.code == 1);
  const Json failure = outcome.test_case("fuzz", name).at("failure");
  const std::string curl = string_at(failure, "curl");
  CHECK(curl.find("action=save") < curl.find("action=restore"));
  const std::string port = split(split(curl, ':').at(2), '/').at(0);
  const ToolRun repeated = shell(fmt::format(
      "GGML_NO_BACKTRACE=1 timeout 60 env {} >server.log 2>&1 &\n"
      "until curl -sf 127.0.0.1:{}/health; do kill -0 $! || exit 1; sleep 0.05; done\n{}\nwait $!",
      string_at(failure, "server"), port, curl));
  CHECK(repeated.code == 128 + SIGSEGV);
}

TEST_CASE_FIXTURE(Fuzzing, "a side's command is its own, although its stand-in was started again") {
  const ToolRun outcome =
      compare_on("random", 6191, 5649, {"--case", "fuzz:state/alive/step1=restore-erased"});
  CHECK_HAS(string_at(outcome.json().at("sides").at(1), "command"), "family.gguf");
}

TEST_CASE_FIXTURE(Fuzzing, "a prompt that a sliding window's cache has lost is found") {
  const std::string name = "state/cache/edit=new-ending+tokens=100";
  const ToolRun outcome = compare_on("window", 8224, 8646, {"--case", "fuzz:" + name});
  CHECK_HAS(detail(outcome, "fuzz", name, "regressed"), "read again");
}

TEST_CASE_FIXTURE(Fuzzing, "each law names a bug that a real build has") {
  struct Bug {
    int good;
    int bad;
    const char* name;
  };
  for (const Bug& it : {Bug{7700, 7327, "seed/seed.equal-choices/choices=2"},
                        {7327, 7700, "end-token/end-token/ignore-eos=yes"},
                        {7327, 7700, "raw-reply/said.content/second-of-two=yes"},
                        {7327, 6999, "schema/refused/text=quotes+value=enum"},
                        {6999, 6441, "schema/allows/bound=4294967296+value=range"},
                        {8646, 8224, "seed/choices/api=chat+choices=2+second=streamed"}}) {
    fs::remove_all(path("run"));
    detail(compare_on("moe", it.good, it.bad, {"--case", std::string("fuzz:") + it.name}), "fuzz", it.name,
           "regressed");
  }
}

TEST_CASE_FIXTURE(Fuzzing, "a real build keeps the laws whose answers we work out ourselves") {
  const Strings names = {"shift/shift/slot=1",
                         "shift/shift/keeps-start=yes",
                         "shift/reuse/cuts=2",
                         "sampler/sampler.later/presence_penalty=1.5",
                         "sampler/sampler/dry_multiplier=0.8+typical_p=0.6",
                         "sampler/sampler/top_n_sigma=1+xtc_threshold=0.1",
                         "reply/probabilities.values/with=probabilities",
                         "seed/seed.not-repeatable/second=beside-another",
                         "setting/no-effect/field=n_probs@3",
                         "state/same-answer/last=among-others",
                         "model-replies/natural/plain"};
  Words options = {"--new-args=--context-shift", "--old-args=--context-shift"};
  for (const auto& name : names) append(options, {"--case", "fuzz:" + name});
  const ToolRun outcome = compare_on("moe", 9222, 9222, options);
  for (const auto& name : names) detail(outcome, "fuzz", name, "both_pass");
}

TEST_CASE_FIXTURE(Fuzzing, "another prompt is told, with the difference, and does not fail the run") {
  const std::string name = "history/same-prompt/system=developer";
  const ToolRun outcome = compare_on("moe", 8224, 8646, {"--case", "fuzz:" + name});
  CHECK(outcome.code == 0);
  CHECK_HAS(detail(outcome, "fuzz", name, "changed"), R"(developer\nQ0x)");
}

TEST_CASE_FIXTURE(Fuzzing, "a build against itself keeps every law, in every family of cases") {
  const ToolRun outcome = compare_on("hybrid", 9222, 9222, {"--checks", "fuzz"});
  CHECK(outcome.code == 0);
  CHECK(records("fuzz_case").empty());
  for (const char* name :
       {"reply/*", "raw-reply/*", "schema/*", "chat-schema/*", "api-history/*", "sampler/*", "grammar/*",
        "setting/*", "model-tokens/chat-tokens/route=chat", "model-tokens/round-trip/text=mixed", "history/*",
        "fields/*", "state/*", "model-tokens/one-bos/plain",
        "model-state/same-answer/edit=new-ending+step1=other-prompt+tokens=296"})
    CHECK_MESSAGE(outcome.test_case("fuzz", name).at("change") == "both_pass", name);
}

TEST_CASE_FIXTURE(Workspace, "nothing is generated for a server that we did not launch") {
  const RunningSim own(*this, {});
  const ToolRun outcome = run({"compare", "--old", "http://" + own.address, "--new", "http://" + own.address,
                               "--checks", "fuzz", "--out", "run", "-o", "json"});
  CHECK(outcome.code != 0);
  CHECK(records("fuzz_search").empty());
  CHECK(std::ranges::all_of(tries("fuzz"),
                            [](const Json& it) { return contains(to_text(it), "not_testable"); }));
}

TEST_CASE_FIXTURE(Fuzzing, "a law that both builds break, or that they cannot be held to alike, is no pass") {
  const std::string name = "api-history/same-in-apis/api=responses+calls=one+with-call=text";
  detail(compare_on("random", 8224, 8646, {"--case", "fuzz:" + name}), "fuzz", name, "not_testable");
  fs::remove_all(path("run"));
  detail(compare_on("random", 8646, 7880, {"--case", "fuzz:" + name}), "fuzz", name, "both_fail");
}
