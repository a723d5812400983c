#include <csignal>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Broken : Workspace {
  Broken() { fs::copy_file(BRACKET_SIM, path("llama-server")); }

  Words command(const std::string& flags = "") const {
    const std::string side = fmt::format("{} {}", path("llama-server"), flags);
    return compare(side, side) + Words{"--brackets", "3"};
  }
  // Leaves the run as a kill would have, in the middle of the second bracket.
  void cut() const {
    const std::string whole = read("run/records.jsonl");
    write_file(path("run/records.jsonl"), whole.substr(0, whole.find(R"("type":"sample","launch":6)") + 40));
  }
  ToolRun resume() const { return run({"resume", "run", "-o", "json"}); }
};

}  // namespace

TEST_CASE_FIXTURE(Broken, "resume finishes a run that was killed or interrupted, from any folder") {
  for (const int number : {SIGKILL, SIGINT}) {
    shell("rm -rf run notes");
    const pid_t tool = start(command("--api-key sk-resume-secret --sim-journal " + path("journal")) +
                             Words{"--cooldown", "0.6", "--after", "echo after >> notes"});
    REQUIRE(eventually([&] { return records("bracket").size() >= 2; }));
    kill(tool, SIGSTOP);
    CHECK_HAS(resume().err, "still going");
    kill(tool, number);
    kill(tool, SIGCONT);
    finish(tool);
    REQUIRE(eventually([&] { return read("notes") == "after\n"; }));
    const std::string before = read("run/records.jsonl");

    prefix = {"/usr/bin/env", "-C", "/"};
    const auto result = run({"resume", path("run"), "-o", "json"});
    prefix = {};
    CHECK(result.code == 0);
    CHECK(result.cell("decode").at("brackets") == 3);
    CHECK(result.json().at("arms").size() == 8);
    CHECK(result.json().at("arms")[0].at("launch") == 1);
    CHECK_HAS(result.findings("resumed"), "gap");
    CHECK(read("run/records.jsonl").starts_with(before));
    CHECK(read("notes") == "after\nafter\n");
    CHECK_FALSE(contains(stored(), "sk-resume-secret"));

    const std::size_t launches = journal("launch").size();
    CHECK(resume().out == result.out);
    CHECK(journal("launch").size() == launches);
  }
}

TEST_CASE_FIXTURE(Broken, "resume refuses a changed build or model, and loses nothing by it") {
  run(command());
  cut();
  const std::string before = read("run/records.jsonl");
  for (const std::string file : {"llama-server", "model.gguf"}) {
    shell("echo >> " + file);
    const auto result = resume();
    CHECK(result.code == 2);
    CHECK_HAS(result.err, file + "' has changed");
    CHECK(read("run/records.jsonl") == before);
    shell("truncate -s -1 " + file);
  }
  CHECK(resume().arms() == "old new old old new old new old");
}

TEST_CASE_FIXTURE(Broken, "resume keeps to the run's own lock, and stops at other code behind a script") {
  shell("mkdir a b && cp llama-server a && cp llama-server b && echo >> b/llama-server && ln -s a current");
  const std::string script =
      write_script(path("faulty/llama-server"), fmt::format("exec {} \"$@\"", path("current/llama-server")));
  run(compare(script, script) + Words{"--brackets", "3", "--lock", "gpu1"});
  cut();
  env.erase("LLAMA_BRACKET_LOCK");
  CHECK_HAS(shell(fmt::format("flock gpu1 {} resume run --lock-wait 0", shell_quote(BRACKET_TOOL))).err,
            "gpu1, so nothing was launched");
  shell("ln -sfn b current");
  CHECK(resume().code == 4);
  shell("ln -sfn a current");
  CHECK(resume().code == 0);
}

TEST_CASE_FIXTURE(Broken, "a model that is replaced during a run makes it an error") {
  const std::string script = write_script(
      path("faulty/llama-server"), fmt::format("echo >> {}; exec {} \"$@\"", model(), path("llama-server")));
  const auto result = run(compare(script, script) + Words{"--brackets", "2"});
  CHECK(result.code == 4);
  CHECK_HAS(result.findings("model_changed"), "changed during the run");
}

TEST_CASE_FIXTURE(Broken, "a full disk is a clear error, after which the run can be finished") {
  // 12 kB: room for the manifest and the report, and for about half of the records.
  prefix = after_shell("ulimit -f 24");
  const auto full = run(command() + Words{"--quiet", "--after", "touch restarted"});
  CHECK(full.code == 4);
  CHECK_HAS(full.out, "records.jsonl': File too large; the records before this one are whole");
  CHECK(is_file(path("restarted")));
  prefix = {};
  CHECK(run({"report", "run"}).code == 3);
  CHECK(resume().code == 0);
}

TEST_CASE_FIXTURE(Workspace, "real builds: a run that is resumed at any stage finds the same cases") {
  const auto changes = [](const ToolRun& result) {
    const Json report = result.json();
    std::string text;
    for (const auto& it : report.at("cases"))
      text += fmt::format("{} {}\n", string_at(it, "case"), string_at(it, "change"));
    return text;
  };
  const std::string template_file = template_path("json-calls");
  const auto whole = run({"compare",
                          "--old",
                          real_build(8646),
                          "--new",
                          real_build(9222),
                          "-m",
                          model(),
                          "--checks",
                          "parser,cache",
                          "--chat-template-file",
                          template_file,
                          "--seed",
                          "1",
                          "--out",
                          "run",
                          "-o",
                          "json",
                          "--",
                          "-t",
                          "1",
                          "-c",
                          "4096"});
  const std::string records = read("run/records.jsonl");
  for (const char* stage :
       {R"("check":"parser","name":"control","variant")", R"("name":"next-turn","variant")"}) {
    write_file(path("run/records.jsonl"), records.substr(0, records.rfind(stage)));
    const auto resumed = run({"resume", "run", "-o", "json"});
    CHECK(resumed.code == whole.code);
    CHECK(changes(resumed) == changes(whole));
  }
}
