#include <csignal>

#include "support/toy_repo.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

const std::string k_slow = "--sim-decode 4500";

struct Bisecting : ToyRepo {
  Words between(const Strings& hashes) const {
    return {"bisect", "--good", hashes.front(), "--bad", hashes.back(), "--repo", "toy", "-o", "json"};
  }
  Words tools() const { return {"-m", model(), "--checks", "tools"}; }
};

struct Ready : Workspace {
  // Among builds b0, b1 and so on, each a simulated server with these flags.
  ToolRun search(const Strings& flags, const std::string& options) const {
    Words words = Words{"bisect", "-m", model()} + split(options, ' ');
    append(words, contains(options, "-o ") ? Words{"--builds"} : Words{"-o", "json", "--builds"});
    for (std::size_t i = 0; i < flags.size(); ++i) {
      words.push_back(fmt::format("b{}", i));
      write_script(path(words.back() + "/llama-server"),
                   fmt::format("exec {} {} \"$@\"", shell_quote(BRACKET_SIM), flags[i]));
    }
    return run(words);
  }
};

Json result_of(const Json& report, const std::string& name) {
  for (const Json& step : report.at("steps")) {
    if (step.at("name") == name) return step.at("result");
  }
  return "not tried";
}

Json found(const ToolRun& outcome, const std::string& last_good, const std::string& first_bad) {
  REQUIRE_MESSAGE(outcome.code == 0, outcome.out, outcome.err);
  Json report = outcome.json();
  CHECK(report.at("verdict") == "found");
  CHECK(report.at("last_good") == last_good);
  CHECK(report.at("first_bad") == first_bad);
  return report;
}

}  // namespace

TEST_CASE_FIXTURE(Bisecting, "the slow commit is found, past commits that do not build or start") {
  const Strings hashes =
      commits({"", "", "", "--sim-says x --sim-no-such-flag", "broken", "", k_slow, k_slow, k_slow});
  write_file(path("toy/flags-main"), "broken, and not committed\n");
  const std::string before = state();
  const ToolRun outcome = run(between(hashes) + speed() +
                              Words{"--before", "echo b >> around", "--after", "echo a >> around", "--hook",
                                    "echo $LLAMA_BRACKET_VERDICT >> around"});
  const Json report = found(outcome, hashes[5], hashes[6]);
  CHECK(report.at("suspects") == Json{hashes[6]});
  CHECK(result_of(report, hashes[4]) == "unbuildable");
  CHECK_HAS(outcome.reason(), "(commit-7) makes decode at pp64+tg24 10.0% slower");
  CHECK_HAS(outcome.err, "[8 suspects, about 4 steps");
  CHECK_HAS(outcome.err, "confirming " + hashes[6].substr(0, 9));
  CHECK(read("around") == "b\na\nfound\n");
  CHECK(state() == before);
  for (const Json& step : report.at("steps")) {
    const fs::path folder = string_at(step, "folder");
    CHECK((is_file(folder / "build.log") || run({"report", folder}).code <= 1));
  }

  const std::string folder = string_at(report, "folder");
  CHECK(run({"report", folder, "-o", "json"}).out == outcome.out);
  CHECK(run({"report", folder}).out.starts_with("FOUND: " + hashes[6].substr(0, 9)));
  CHECK_HAS(run({"report", folder, "-o", "html"}).out, hashes[6]);
  const std::string issue = run({"report", folder, "-o", "issue"}).out;
  CHECK_HAS(issue, "### First Bad Commit\n" + hashes[6] + " (commit-7)");
  CHECK_HAS(issue, "Good: llama-server commit " + hashes[5]);
  CHECK_HAS(issue, "--checks speed -p 64 -n 24");
  CHECK(result_of(run(between({hashes[0], hashes[6]}) + speed()).json(), hashes[3]) == "unbuildable");
}

TEST_CASE_FIXTURE(Bisecting,
                  "a report prints the command that finds its broken case, and only that case is run") {
  const std::string broken = "--sim-fault retype --sim-case string-true";
  const Strings hashes = commits({"", "", "--sim-fault slip --sim-case unicode",
                                  "--sim-fault crash --sim-case string-true", "", broken, broken});
  const ToolRun first =
      run(Words{"compare", "--old", "git:" + hashes[0], "--new", "git:main", "--repo", "toy", "--cmake-args",
                "'-DTOY_FLAGS=--sim-journal " + path("journal") + "'", "--out", "run", "-o", "json"} +
          tools());
  REQUIRE(first.code == 1);
  CHECK(first.json().at("bisect") == "llama-bracket bisect " + path("run"));
  CHECK_HAS(run({"report", "run"}).out, "\n  llama-bracket bisect " + path("run") + "\n");
  const std::size_t whole_suite = journal("request").size();

  const Json report = found(run({"bisect", "run", "-o", "json"}), hashes[4], hashes[5]);
  CHECK(report.at("fault").at("name") == "string-true");
  CHECK(result_of(report, hashes[3]) == "unknown");
  CHECK(journal("request").size() > whole_suite);  // so the commits were built as the run's were
  for (const Json& step : report.at("steps"))
    CHECK(run({"report", string_at(step, "folder"), "-o", "json"}).json().at("cases").size() <= 2);
  CHECK_HAS(run({"report", "run", "-o", "issue"}).out, "### First Bad Commit\n" + hashes[5]);
  CHECK_HAS(run({"bisect", "run", "--checks", "speed"}).err, "remove --checks");
  CHECK_HAS(run({"bisect", "run", "--case", "unicode"}).err, "found no regression in --case unicode");
}

TEST_CASE_FIXTURE(Bisecting, "a commit is found inside a merged branch") {
  const Strings early = commits({"", ""});
  git("checkout -q -b side HEAD~1");
  const Strings side = {commit("", "side"), commit(k_slow, "side"), commit(k_slow, "side")};
  git("checkout -q main");
  commit("");
  git("merge -q --no-edit side");
  found(run(between({early[1], commit("")}) + speed()), side[0], side[1]);
}

TEST_CASE_FIXTURE(Bisecting, "a merge is the culprit where both of its parents are good") {
  const std::string first = commit("");
  git("checkout -q -b side");
  commit("", "side");
  const std::string tip = commit("", "side");
  git("checkout -q main");
  const std::string parent = commit("");
  git("merge -q --no-commit side");
  const std::string merge = commit(k_slow);
  const Json report = found(run(between({first, commit(k_slow)}) + speed()), parent, merge);
  CHECK(result_of(report, tip) == "good");
  CHECK(report.at("suspects") == Json{merge});
}

TEST_CASE_FIXTURE(Bisecting, "two steps are told as two, and commits that hide the culprit as a range") {
  const Strings hashes =
      commits({"", "", k_slow, k_slow, "--sim-decode 4000", "broken", "broken", "--sim-decode 3000"});
  const ToolRun two = run(between({hashes[0], hashes[4]}) + speed());
  CHECK(found(two, hashes[1], hashes[2]).at("suspects") == Json{hashes[2], hashes[4]});
  CHECK_HAS(two.reason(), "the loss came in 2 steps");

  const ToolRun range = run(between({hashes[4], hashes[7]}) + speed());
  CHECK(range.code == 3);
  CHECK(range.json().at("verdict") == "range");
  CHECK(range.json().at("suspects") == Json{hashes[5], hashes[6], hashes[7]});
  CHECK_HAS(range.reason(), "a toy that does not build");

  const ToolRun same = run(between({hashes[2], hashes[3]}) + speed());
  CHECK(same.code == 3);
  CHECK(same.json().at("verdict") == "not_reproduced");
  CHECK(same.json().at("first_bad").is_null());

  const ToolRun unbuilt = run(between({hashes[4], hashes[5]}) + speed());
  CHECK(unbuilt.code == 4);
  CHECK(unbuilt.json().at("verdict") == "error");
  CHECK_HAS(run(between({hashes[4], hashes[0]}) + speed()).err, "is newer than the bad one");
}

TEST_CASE_FIXTURE(Bisecting, "a server that no longer starts is a fault like any other") {
  const Strings hashes = commits({"", "", "", "--sim-no-such-flag", "--sim-no-such-flag"});
  const ToolRun outcome = run(between(hashes) + speed());
  found(outcome, hashes[2], hashes[3]);
  CHECK_HAS(outcome.reason(), "keeps the server from starting");
}

TEST_CASE_FIXTURE(Bisecting, "a search that is killed goes on from its last step") {
  const Strings hashes = commits({"", "", "", k_slow, k_slow, k_slow, k_slow, k_slow, k_slow});
  env["GITHUB_SHA"] = hashes[3];  // a private value, which must not be masked in what git tells us
  // The build of the third commit waits until it is let go.
  const Words words =
      between(hashes) + speed() +
      Words{"--build-command", fmt::format("if [ $(git rev-parse HEAD) = {0} ]; then touch {1}/waits; "
                                           "until test -e {1}/go; do sleep 0.1; done; fi; cmake -B build",
                                           hashes[2], path("."))};
  for (const int signal : {SIGKILL, SIGINT}) {
    const pid_t tool = start(words);
    REQUIRE(eventually([&] { return is_file(path("waits")); }));
    kill(tool, signal);
    const ToolRun stopped = finish(tool);
    CHECK(stopped.code == (signal == SIGINT ? 4 : 128 + SIGKILL));
    CHECK(contains(stopped.err, "reproducing at both ends") == (signal == SIGKILL));
    fs::remove(path("waits"));
  }
  const auto folders = list_folder(path("results"));
  REQUIRE(folders.size() == 1);
  CHECK_HAS(run({"report", folders[0]}).out, "llama-bracket resume " + folders[0].string());

  write_file(path("go"), "");
  const ToolRun resumed = run({"resume", folders[0], "-o", "json"});
  found(resumed, hashes[2], hashes[3]);
  CHECK_FALSE(contains(resumed.err, "trying " + hashes[4].substr(0, 9)));
  CHECK(builds() == 5);
  CHECK(run({"resume", folders[0], "-o", "json"}).out == resumed.out);
}

TEST_CASE_FIXTURE(Ready, "another crash, and a small part of a loss of quality, are not the fault") {
  const std::string early = "--sim-fault die --sim-last-words 'kv.cpp:10: GGML_ASSERT(n > 0) failed'";
  const std::string late = "--sim-fault die --sim-last-words 'CUDA error: an illegal memory access'";
  found(search({"", early, early, early, "", late, late}, "--checks speed -p 64 -n 24 --brackets 2"), "b4",
        "b5");
  const std::string little = "--sim-loss 0.06";
  found(search({"", little, little, little, little, "--sim-loss 0.9", "--sim-loss 0.9"}, "--checks quality"),
        "b4", "b5");
}

TEST_CASE_FIXTURE(Ready, "a limit is searched for like a case, unless the good build is over it too") {
  const std::string limit = "--checks memory --memory-growth 20 --max-growth 50M";
  found(search({"", "", "--sim-leak 5"}, limit), "b1", "b2");
  const ToolRun both = search({"--sim-leak 5", "--sim-leak 5", "--sim-leak 5"}, limit);
  CHECK(both.code == 3);
  CHECK_HAS(both.reason(), "give an older --good");
  const std::string slip = "--sim-fault slip --sim-case unicode";
  CHECK_HAS(search({slip, slip}, "--case tools:unicode").reason(), "give an older --good");
  found(search({"", "", "--sim-no-such-flag"}, "--case tools:unicode"), "b1", "b2");
}

TEST_CASE_FIXTURE(Ready, "a mistake in the options is refused before any step") {
  for (const char* options :
       {"--case tools:nope", "--checks bogus", "-p x", "--budget x --dry-run", "-o csv"})
    CHECK(search({"", ""}, options).code == 2);
  CHECK_HAS(run({"bisect", "--builds", "b0", "b1"}).err, "add -m");
  CHECK_FALSE(is_folder(path("results")));
}

TEST_CASE_FIXTURE(Bisecting,
                  "a commit that flips a default is found, from builds that do not name their commits") {
  write_file(path("toy/CMakeLists.txt"),
             replace_all(read("toy/CMakeLists.txt"), "configure_file",
                         "option(TOY_FAST \"\" ON)  # why not\nif(NOT TOY_FAST)\n  set(flags \"--sim-decode "
                         "4000\")\nendif()\nconfigure_file"));
  const Strings early = commits({"", ""});
  REQUIRE(shell("git clone -q toy old && cmake -S old -B old/build").code == 0);
  write_file(path("toy/CMakeLists.txt"), replace_all(read("toy/CMakeLists.txt"), "\"\" ON)", "\"\" OFF)"));
  const Strings late = commits({"", ""});
  REQUIRE(shell("cmake -S toy -B toy/build && sleep 2 && git -C toy checkout -q HEAD~1").code == 0);
  REQUIRE(run(compare("old/build", "toy/build") + Words{"--brackets", "2"}).code == 1);
  const ToolRun outcome = run({"bisect", "run", "-o", "json"});
  found(outcome, early[1], late[0]);
  CHECK_HAS(outcome.err, "so it is taken to be " + late[1].substr(0, 9));
}

TEST_CASE_FIXTURE(Workspace, "ready builds are named as they were given, and a run's sides are the ends") {
  Words builds;
  for (const char* rate : {"3000", "5000", "5000", "4000", "4000", "2000"}) {
    builds.push_back(fmt::format("build {}/", builds.size()));
    write_script(path(builds.back() + "bin/llama-server"),
                 fmt::format("exec {} --sim-decode {} \"$@\"", shell_quote(BRACKET_SIM), rate));
  }
  REQUIRE(
      run(compare(builds[1], builds[4]) + Words{"--brackets", "2", "--", "--api-key", "secret-key-1"}).code ==
      1);
  const Json report =
      found(run(Words{"bisect", "run", "-o", "json", "--builds"} + builds), builds[2], builds[3]);
  CHECK(report.at("steps").size() == 4);
  CHECK(shell("grep -r secret-key-1 results").code == 1);
  CHECK_HAS(run({"bisect", "run"}).err, "add --repo");
  CHECK_HAS(
      run(Words{"bisect", "-m", model(), "--good", builds[2], "--bad", builds[1], "--builds"} + builds).err,
      "oldest first");
  CHECK_HAS(run({"bisect", "-m", model(), "--builds", builds[0], "none"}).err,
            "--builds 'none' does not exist");
}

TEST_CASE_FIXTURE(Workspace,
                  "among the packaged builds, the one that stopped enforcing json_object is found") {
  const Words builds = mapped(std::vector{7327, 7700, 7880, 8224, 8646, 9222}, real_build);
  found(run(Words{"bisect", "-m", model(), "--case", "api:chat-json-object", "-o", "json", "--builds"} +
            builds + Words{"--", "-t", "1", "-c", "2048"}),
        real_build(8224), real_build(8646));
}
