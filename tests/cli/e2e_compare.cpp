#include <set>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;
using doctest::Approx;

TEST_CASE_FIXTURE(Workspace, "known rates come out as they went in and report prints the same again") {
  const ToolRun live = run(compare(sim("--sim-decode 4000"), sim("--sim-decode 4400")));
  CHECK(live.code == 0);
  CHECK(live.json().at("verdict") == "pass");
  CHECK(live.json().at("sides")[0].at("verdict") == nullptr);
  CHECK(live.arms() == "old new old new old");
  CHECK(live.cell("prefill").at("new").get<double>() == Approx(200'000));
  CHECK(live.cell("decode").at("old").get<double>() == Approx(4000));
  CHECK(live.cell("decode").at("delta_pct").get<double>() == Approx(10));
  CHECK(live.cell("decode").at("verdict") == "faster");
  CHECK(live.cell("decode").at("workload") == "pp200+tg24");
  CHECK(live.cell("decode").at("model") == "model.gguf");
  CHECK(live.cell("ttft").at("gated") == false);
  CHECK_HAS(live.findings("same_build"), "only their flags");
  CHECK_HAS(live.err, "will take about");
  CHECK_FALSE(contains(live.err, "\x1b"));

  const ToolRun again = run({"report", "run", "-o", "json"});
  CHECK(again.out == live.out);
  CHECK(again.code == 0);
  CHECK(journal("launch").size() == 5);
}

TEST_CASE_FIXTURE(Workspace, "a loss of a quarter is a regression after one bracket") {
  const ToolRun outcome =
      run(compare(sim("--sim-decode 4000"), sim("--sim-decode 3000")) + Words{"--brackets", "1"});
  CHECK(outcome.code == 1);
  CHECK(outcome.arms() == "old new old");
  CHECK(outcome.cell("decode").at("verdict") == "slower");
  CHECK(run({"report", "run"}).code == 1);
}

TEST_CASE_FIXTURE(Workspace, "a drifting old build reads as within drift") {
  const std::string side = sim("--sim-decodes 586,640,666");
  CHECK(run(compare(side, side) + Words{"--brackets", "1"}).code == 3);
  CHECK_HAS(run({"report", "run"}).out, "12.8%  within drift  inconclusive");
}

TEST_CASE_FIXTURE(Workspace, "each launch has its own port and group and sees no prompt twice") {
  run(compare(sim("--port 8080 --host 0.0.0.0"), sim()) + Words{"--brackets", "2"});
  std::set<int> ports;
  for (const auto& launch : journal("launch")) {
    CHECK(launch.at("group") == launch.at("pid"));
    CHECK_FALSE(is_alive(launch.at("pid")));
    CHECK_FALSE(contains(to_text(launch.at("args")), "0.0.0.0"));
    ports.insert(launch.at("port").get<int>());
  }
  CHECK(ports.size() == 5);
  CHECK(std::distance(fs::directory_iterator(path("run/logs")), {}) == 7);

  std::set<std::string> by_process;
  std::set<std::string> prompts;
  for (const auto& request : journal("request")) {
    if (request.at("timed") == false) continue;
    CHECK(request.at("cache_prompt") == false);
    CHECK(request.at("tokens") == 200);
    by_process.insert(to_text(request.at("pid")) + split(string_at(request, "start"), ' ')[0]);
    prompts.insert(string_at(request, "start"));
  }
  CHECK(by_process.size() == 15);
  CHECK(prompts.size() == 6);  // the arms of a bracket get the same three
}

TEST_CASE_FIXTURE(Workspace, "a seed repeats the prompts except for a URL that has seen them") {
  const RunningSim server(*this, {});
  const auto timed_prompts = [&](const std::string& side) {
    fs::remove_all(path("run"));
    fs::remove(path("journal"));
    run(compare(side, side) + Words{"--brackets", "1", "--seed", "7"});
    std::set<std::string> prompts;
    for (const auto& request : journal("request")) {
      if (request.at("timed") == true) prompts.insert(string_at(request, "start"));
    }
    return prompts;
  };
  CHECK(timed_prompts(sim()) == timed_prompts(sim()));
  auto seen = timed_prompts("http://" + server.address);
  seen.merge(timed_prompts("http://" + server.address));
  CHECK(seen.size() == 18);
}

TEST_CASE_FIXTURE(Workspace, "a corpus and a depth and a very long prompt are sized and verified") {
  write_file(path("corpus.txt"), "\xEF\xBB\xBFGrüße aus Zürich\r\n");
  const ToolRun outcome = run({"check",    "--server",   sim("--sim-prefill 1e7"),
                               "-m",       model(),      "--checks",
                               "speed",    "-p",         "256,130k",
                               "-d",       "0,2k",       "-n",
                               "24",       "-r",         "1",
                               "--corpus", "corpus.txt", "-o",
                               "json",     "--out",      "run"});
  CHECK(outcome.code == 0);
  CHECK(outcome.json().at("speed")[8].at("workload") == "pp256+tg24 @ d2048");
  REQUIRE(records("sample").size() == 4);
  for (const auto& sample : records("sample")) {
    CHECK(sample.at("validity") == "valid");
    CHECK(sample.at("prompt_n").get<double>() ==
          Approx(sample.at("workload").at("prompt").get<double>()).epsilon(0.01));
  }
  CHECK_HAS(to_text(journal("request").back()), "Zürich");
}

TEST_CASE_FIXTURE(Workspace, "with several candidates the worst one sets the exit code") {
  const ToolRun outcome = run(compare(sim(), "good=" + sim()) + Words{"--new", sim("--sim-decode 2000")});
  CHECK(outcome.code == 1);
  CHECK(outcome.json().at("sides")[1].at("verdict") == "pass");
  CHECK(outcome.json().at("sides")[2].at("side") == "new2");
  CHECK(outcome.json().at("sides")[2].at("verdict") == "regression");
}

TEST_CASE_FIXTURE(Workspace, "interleaved sides are up together and alternate") {
  const ToolRun outcome = run(compare(sim("--sim-decode 4000"), sim("--sim-decode 3800")) +
                              Words{"--interleave", "--brackets", "2"});
  CHECK(outcome.code == 1);
  CHECK(outcome.cell("decode").at("delta_pct").get<double>() == Approx(-5));
  std::string order;
  for (const auto& sample : records("sample")) order += to_text(sample.at("launch"));
  CHECK(order == "233223455445");
}

TEST_CASE_FIXTURE(Workspace, "URLs on two hosts are interleaved and their servers left running") {
  RunningSim first(*this, {});
  RunningSim second(*this, {"--host", "127.0.0.2"});
  const ToolRun outcome =
      run({"compare", "--old", "http://" + first.address, "--new", "http://" + second.address + "/v1",
           "--checks", "speed", "-p", "200", "-n", "24", "-r", "2", "-o", "json"});
  CHECK(outcome.code == 0);
  CHECK(outcome.json().at("interleaved") == true);
  CHECK(outcome.cell("decode").at("model") == "sim.gguf");
  CHECK_HAS(outcome.findings("not_relaunched"), "how much launches vary");
  CHECK_HAS(string_at(outcome.json(), "folder"), "/results/");
  CHECK_FALSE(first.process->wait(0).has_value());
  CHECK_FALSE(second.process->wait(0).has_value());
}

TEST_CASE_FIXTURE(Workspace, "a cooldown separates the arms") {
  run(compare(sim(), sim()) + Words{"--brackets", "1", "--cooldown", "300ms"});
  for (const std::size_t arm : {3U, 4U})
    CHECK(records("launch").at(arm).at("started_s").get<double>() -
              records("launch_end").at(arm - 1).at("at_s").get<double>() >=
          0.3);
}

TEST_CASE_FIXTURE(Workspace, "the GPU and who else holds it are named") {
  write_script(path("bin/nvidia-smi"),
               "case $1 in --query-gpu=*) echo 'Test GPU, 24564, 85, 1800';; *) echo '4194999, "
               "/usr/bin/ollama, 9400';; esac");
  env["PATH"] = path("bin") + ":" + env["PATH"];
  const ToolRun outcome = run(compare(sim(), sim("--sim-layers 33,33,33,20,33")) + Words{"--brackets", "3"});
  CHECK_HAS(outcome.findings("gpu_busy"), "/usr/bin/ollama (pid 4194999, 9400 MiB)");
  CHECK_HAS(outcome.findings("disturbed"), "85 C");
  CHECK_HAS(outcome.findings("offload_changed"), "in launch 4, new had 20 layers");
  CHECK_HAS(read_file(path("run/manifest.json"), 1U << 20U).value(), "Test GPU, 24564 MiB");
}

TEST_CASE_FIXTURE(Workspace, "bad input is exit 2 with the value and the fix and launches nothing") {
  write_file(path("notes.txt"), "not a model");
  const Words base = {"compare", "--old", sim(), "--new", sim()};
  const Words with_model = base + Words{"-m", model()};
  const std::vector<std::pair<Words, std::string>> cases = {
      {base, "add -m FILE.gguf"},
      {base + Words{"-m", "nope.gguf"}, "nope.gguf' cannot be opened"},
      {base + Words{"-m", "notes.txt"}, "is not a GGUF file"},
      {with_model + Words{"-p", "1kb"}, "-p '1kb' is not a number of tokens; write it like"},
      {with_model + Words{"-n", "1"}, "-n '1' is out of range"},
      {with_model + Words{"--brackets", "0"}, "--brackets '0'"},
      {with_model + Words{"--margin", "-2"}, "--margin '-2'"},
      {with_model + Words{"--budgte", "5m"}, "did you mean --budget?"},
      {with_model + Words{"-ngl", "99"}, "go after --"},
      {with_model + Words{"--checks", "sped"}, "--checks 'sped'"},
      {with_model + Words{"-o", "yaml"}, "-o 'yaml'"},
      {with_model + Words{"--corpus", "nope.txt"}, "nope.txt' cannot be read"},
      {with_model + Words{"--out", "."}, "not empty"},
      {with_model + Words{"--scenarios", "notes.txt"},
       "scenario 'notes.txt' is not valid JSON: parse error at line 1, column 2"},
      {with_model + Words{"--extra-body", "{top_k: 1}"}, "is not a JSON object"},
      {with_model + Words{"--extra-body", R"({"stream": false})"}, "sets 'stream'"},
      {base + Words{"--chat-template-file", "notes.txt"}, "is not a Jinja chat template"},
      {base + Words{"--checks", "parser"}, "--chat-template-file FILE"},
      {{"compare", "--old", sim()}, "--new is required"},
      {{"comprae"}, "did you mean compare?"},
      {{"report", "."}, "is not a run folder"},
      {{"model", "random", "notes.txt"}, "exists and is not a random model"},
  };
  for (const auto& [args, message] : cases) {
    const ToolRun outcome = run(args);
    CHECK(outcome.code == 2);
    CHECK_HAS(outcome.err, message);
  }
  CHECK(journal("launch").empty());
  CHECK_FALSE(is_folder(path("results")));
}
