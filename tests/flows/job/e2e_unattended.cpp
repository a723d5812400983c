#include <csignal>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Night : Workspace {
  Night() { fs::copy_file(BRACKET_SIM, path("llama-server")); }

  // `check` of a server that can be changed on the disk, into the folder "runs".
  Words check(const Words& options, const Words& server_flags = {}) const {
    return Words{"check", "--server",  path("llama-server"),
                 "-m",    model(),     "--checks",
                 "speed", "-p",        "100",
                 "-n",    "20",        "-r",
                 "1",     "--results", "runs"} +
           options + Words{"--", "--sim-journal", path("journal")} + server_flags;
  }
  // Starts a run whose server never ends a reply.
  pid_t start_hanging(const Words& options) const {
    const std::size_t before = journal("request").size();
    const pid_t tool = start(check(options, {"--sim-fault", "hang"}));
    REQUIRE(eventually(
        [&] { return journal("request").size() > before && journal("request").back().at("timed") == true; }));
    return tool;
  }
  std::size_t runs() const {
    return static_cast<std::size_t>(std::distance(fs::directory_iterator(path("runs")), {}));
  }
};

}  // namespace

TEST_CASE_FIXTURE(Night, "a copy of the nightly probe runs under env -i from /, and says only news") {
  write_file(path("nightly.yaml"),
             replace_all(read_file(BRACKET_SOURCE "/probes/nightly.yaml", 10'000).value(),
                         "~/.local/state/llama-bracket/nightly", "runs") +
                 "sides: [llama-server, llama-server -t 1]\nmodels: [model.gguf]\nchecks: [speed]\nlock: "
                 "lock\nbrackets: 2\n"
                 "before: echo before ${HOME:+home} >> notes\nafter: date >/dev/null && echo after >> notes\n"
                 "hook: echo ${LLAMA_BRACKET_VERDICT} $LLAMA_BRACKET_EXIT $LLAMA_BRACKET_SKIPPED $(jq "
                 ".format) >> notes\n");
  prefix = {"/usr/bin/env", "-i", "-C", "/"};
  const Words command = {"run", path("nightly.yaml"), "--quiet"};
  for (int night = 0; night < 2; ++night) {
    const auto result = run(command);
    CHECK(result.code == 0);
    CHECK(result.out + result.err == "");
  }
  const auto news = run(command + Words{"--new-args", "--sim-decode 2500"});
  CHECK(news.code == 1);
  CHECK(news.out.starts_with("REGRESSION"));
  CHECK(news.err == "");
  CHECK(read("notes") ==
        "before home\nafter\npass 0 0 1\npass 0 1 1\nbefore home\nafter\nregression 1 0 1\n");

  const Json history = run({"history", path("runs"), "-o", "json"}).json();
  CHECK(history.at("runs").size() == 2);
  CHECK(history.at("runs")[1].at("changed") == Json::array({"flags of new"}));
}

TEST_CASE_FIXTURE(Night, "a run is skipped only while the build, the model and the plan are the same") {
  const auto launches = [&](const Words& options = {}) {
    const std::size_t before = journal("launch").size();
    CHECK(run(check(Words{"--skip-unchanged"} + options)).code == 0);
    return journal("launch").size() > before;
  };
  CHECK(launches());
  CHECK_FALSE(launches());
  shell("touch llama-server model.gguf");
  CHECK_FALSE(launches());
  shell("echo >> llama-server");
  CHECK(launches());
  shell("echo >> model.gguf");
  CHECK(launches());
  CHECK(launches({"--seed", "1"}));
  env["GGML_SOMETHING"] = "1";
  CHECK(launches());
  CHECK_FALSE(launches());

  const RunningSim sim(*this, {});
  const Words at_url = {"check", "--server", "http://" + sim.address, "--checks", "speed",
                        "-p",    "100",      "--skip-unchanged"};
  run(at_url);
  CHECK_HAS(run(at_url).err, "nothing is skipped");
}

TEST_CASE_FIXTURE(Night, "a known failure takes a few lines, and what is new leads them") {
  const auto night = [&](const std::string& flags, const Words& more = {"--quiet"}) {
    write_script(path("new/llama-server"), fmt::format("exec {} {} \"$@\"", shell_quote(BRACKET_SIM), flags));
    ToolRun outcome =
        run(Words{"compare", "--old", path("llama-server"), "--new", "new", "-m", model(), "--checks",
                  "tools,speed", "-p", "64", "-n", "24", "--brackets", "2", "--results", "runs"} +
            more);
    CHECK(outcome.code == 1);
    return outcome;
  };
  const std::string retype = "--sim-fault retype";
  CHECK_HAS(night(retype).out, "What to do next");
  shell(R"(sed -i 's/"created": *"[0-9-]*T/"created": "2020-02-03T/' runs/*/manifest.json)");

  const std::string again = night(retype).out;
  CHECK(again.starts_with("REGRESSION, do not switch: known since 2020-02-03, and nothing is new\n"));
  CHECK_HAS(again, "tools case string-true fails");
  CHECK(split(again, '\n').size() == 7);
  const std::string more = night(retype + " --sim-decode 4000").out;
  CHECK(
      more.starts_with("REGRESSION, do not switch: 1 new problem since the last run\n\nnew: decode at "
                       "pp64+tg24 is 20.0% slower"));
  CHECK_HAS(more, "known: since 2020-02-03, tools case string-true fails");
  CHECK_HAS(night("--sim-decode 4000").out, "gone: tools case string-true fails");
  CHECK_HAS(night("--sim-decode 4000", {}).out, "95% interval");
  CHECK(night("--sim-decode 4000", {"--quiet", "-o", "json"}).json().at("verdict") == "regression");
}

TEST_CASE_FIXTURE(Night,
                  "an unchanged regression is skipped and told as known, but cannot tell is measured again") {
  const auto twice = [&](const char* flags, const char* brackets, int code) {
    const Words words = {"compare",   "--old", sim(),      "--new",           sim(flags),
                         "-m",        model(), "--checks", "speed",           "-p",
                         "64",        "-n",    "24",       "--brackets",      brackets,
                         "--results", "runs",  "--quiet",  "--skip-unchanged"};
    CHECK(run(words).code == code);
    const ToolRun second = run(words);
    CHECK(second.code == code);
    CHECK_HAS(second.out, "known since");
    return second.out;
  };
  CHECK_HAS(twice("--sim-decode 4000", "2", 1), "nothing was measured");
  CHECK(runs() == 1);
  CHECK_FALSE(contains(twice("", "1", 3), "nothing was measured"));
  CHECK(runs() == 3);
}

TEST_CASE_FIXTURE(
    Night, "a failure that comes back with an earlier build is news again, though nothing is measured") {
  const auto night = [&](const char* build) {
    shell(fmt::format("cp llama-server new-server && echo {} >> new-server", build));
    return run({"compare",
                "--old",
                path("llama-server"),
                "--new",
                path("new-server"),
                "-m",
                model(),
                "--checks",
                "speed",
                "-p",
                "64",
                "-n",
                "24",
                "--brackets",
                "2",
                "--results",
                "runs",
                "--quiet",
                "--skip-unchanged",
                "--",
                "--sim-journal",
                "journal",
                "--sim-decodes",
                "5000,5000,5000,5000,5000,5000,4000,5000,4000,5000"})
        .out;
  };
  CHECK(night("good") == "");
  CHECK_HAS(night("bad"), "95% interval");
  CHECK_HAS(night("bad"), "known since");
  CHECK(night("good") == "");
  CHECK_HAS(night("bad"), "95% interval");
  CHECK_HAS(night("bad"), "known since");
  CHECK(runs() == 2);
}

TEST_CASE_FIXTURE(Night, "a second run waits for the lock or gives up, and a crash frees it") {
  const pid_t first = start_hanging({});
  const auto second = run(
      check({"--lock-wait", "0", "--before", "touch stopped", "--hook", "echo $LLAMA_BRACKET_EXIT > told"}));
  CHECK(second.code == 4);
  CHECK_HAS(second.err, "holds the lock");
  CHECK_FALSE(is_file(path("stopped")));
  CHECK(read("told") == "4\n");
  CHECK(run(check({"--no-lock"})).code == 0);

  const pid_t third = start(check({}));
  REQUIRE(eventually([&] { return contains(read("stderr"), "waiting up to"); }));
  kill(first, SIGKILL);
  finish(first);
  CHECK(finish(third).code == 0);
}

TEST_CASE_FIXTURE(Night, "the after command runs once, however the run ends") {
  std::string expected;
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGKILL}) {
    const pid_t tool = start_hanging({"--after", fmt::format("echo {} >> notes", number)});
    kill(tool, number);
    finish(tool);
    expected += fmt::format("{}\n", number);
    CHECK(eventually([&] { return read("notes") == expected; }));
  }
  const std::size_t launches = journal("launch").size();
  const auto refused =
      run(check({"--before", "echo no such unit; exit 5", "--after", "echo again >> notes"}));
  CHECK(refused.code == 4);
  CHECK_HAS(refused.out, "the before command exited with code 5: no such unit");
  CHECK(journal("launch").size() == launches);
  CHECK(read("notes") == expected + "again\n");
}

TEST_CASE_FIXTURE(Night, "what after starts lives on without the lock, and its failure is news") {
  CHECK(run(check({"--after", "sleep 100 & echo $! > pid"})).code == 0);
  const pid_t daemon = std::stoi(read("pid"));
  CHECK(is_alive(daemon));
  const auto failed = run(check({"--quiet", "--lock-wait", "0", "--after", "exit 3", "--out", "run"}));
  kill(daemon, SIGKILL);
  CHECK(failed.code == 4);
  CHECK_HAS(failed.out, "Your own server may be down");
  CHECK(run({"report", "run"}).code == 4);
}

TEST_CASE_FIXTURE(Night, "a webhook gets the verdict, and its address is kept secret") {
  const RunningSim sim(*this, {});
  const auto sent =
      run(check({"--quiet", "--out", "run", "--webhook", "http://" + sim.address + "/hooks/t0ken?a=b"}));
  CHECK(sent.out + sent.err == "");
  CHECK(journal("webhook").at(0).at("body").at("verdict") == "pass");
  CHECK(journal("webhook").at(0).at("a") == "b");
  // For ntfy, Slack and Discord.
  CHECK(journal("webhook").at(0).at("shown") == "{{.text}}");
  for (const char* key : {"text", "content"})
    CHECK_HAS(string_at(journal("webhook").at(0).at("body"), key), ": pass: ");
  CHECK_FALSE(contains(stored(), "t0ken"));
  const auto lost = run(check({"--quiet", "--webhook", "http://" + sim.address + "/t0ken"}));
  CHECK(lost.code == 0);
  CHECK_HAS(lost.err, "did not take the verdict: HTTP 404");
  CHECK_FALSE(contains(lost.err, "t0ken"));
}

TEST_CASE_FIXTURE(Night, "--keep deletes only old runs of ours") {
  run(check({"--out", "first"}));
  REQUIRE(shell("mkdir runs && cd runs && for name in 2020-01-0{1,2,3,4}-000000Z my-baseline; do cp -r "
                "../first $name; done &&"
                "touch 2020-01-01-000000Z/notes.txt && echo '{}' > 2020-01-02-000000Z/manifest.json &&"
                "ln -s ../first 2020-01-05-000000Z && mkdir photos")
              .code == 0);
  for (int night = 0; night < 3; ++night) CHECK(run(check({"--keep", "2"})).code == 0);
  for (const char* kept : {"2020-01-01-000000Z", "2020-01-02-000000Z", "2020-01-05-000000Z", "my-baseline"})
    CHECK(is_file(path(fmt::format("runs/{}/records.jsonl", kept))));
  CHECK(runs() == 7);

  run(check({"--out", "named/baseline"}));
  run(check({"--out", "named/monday", "--keep", "1"}));
  CHECK_HAS(run(check({"--out", "named/tuesday", "--keep", "1"})).err, "--keep 1 deleted monday\n");
}

TEST_CASE_FIXTURE(Night,
                  "history reads a run anew when its summary is stale, and names one that it cannot read") {
  run(check({"--out", "runs/a"}));
  REQUIRE(shell("cd runs && cp -r a b && cp -r a c && sed -i 's/\"created\": \"20/\"created\": \"19/' "
                "b/manifest.json && echo > c/manifest.json")
              .code == 0);
  const Json history = run({"history", "runs", "-o", "json"}).json();
  CHECK(history.at("runs")[0].at("run") == "b");
  CHECK(history.at("series")[1].at("points")[1].at("value").get<double>() == doctest::Approx(5000));
  CHECK(history.at("unreadable").size() == 1);
  CHECK(run({"history", "nowhere"}).code == 2);
}

TEST_CASE_FIXTURE(Workspace, "with stderr closed, progress goes into no file") {
  prefix = after_shell("exec 2>&-");
  CHECK(run(compare(sim(), sim()) + Words{"--no-lock"}).code == 0);
  for (const auto& line : split(trim(read("run/records.jsonl")), '\n')) CHECK(parse_json(line).has_value());
}

TEST_CASE_FIXTURE(Workspace, "--keep spares a run whose hook is still at work") {
  const Words check = {"check", "--server", sim(), "-m", model(), "--checks", "cache", "--keep", "1", "-q"};
  const std::string second = fmt::format("{} {}", binary, join(mapped(check, shell_quote), " "));
  CHECK(run(check + Words{"--hook", second + R"(; ls "$LLAMA_BRACKET_RUN" >seen)"}).code == 0);
  CHECK_HAS(read("seen"), "records.jsonl");
}
