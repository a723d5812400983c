#include <csignal>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct SetupHost : Workspace {
  // What it runs is started by another process, as `podman exec` has it, and so is out of the tool's reach.
  void install_box(const std::string& name) {
    REQUIRE(shell("mkfifo jobs").code == 0);
    starter.emplace(
        Invocation{{"/bin/sh", "-c", "while read -r job; do eval \"$job\" & done <>jobs"}, env, path("")},
        path("starter.log"), Words());
    write_script(path("bin/" + name),
                 "shift\ncase $* in pkill*|*--help) exec \"$@\";; esac\necho \"exec $*\" >" + path("jobs") +
                     "\nexec sleep 600");
    fs::create_symlink(BRACKET_SIM, path("bin/llama-server"));
    env["PATH"] = path("bin") + ":" + env["PATH"];
  }
  std::string boxed(const std::string& name) const {
    return name + " run " + replace_all(sim(), BRACKET_SIM, path("bin/llama-server"));
  }
  bool has_living_server() const {
    return std::ranges::any_of(journal("launch"), [](const Json& it) { return is_alive(it.at("pid")); });
  }

  std::optional<Process> starter;
};

}  // namespace

TEST_CASE_FIXTURE(SetupHost, "a toolbox leaves no server behind (long)") {
  install_box("toolbox");
  const ToolRun outcome = run(compare(boxed("toolbox"), sim()) + Words{"--brackets", "1"});
  CHECK(outcome.arms() == "old new old");
  CHECK(outcome.json().at("sides").at(0).at("build").at("id") == "");
  CHECK(eventually([&] { return !has_living_server(); }));
}

TEST_CASE_FIXTURE(SetupHost, "a server that an unknown wrapper leaves behind ends the run") {
  install_box("apptainer");
  const ToolRun outcome = run(compare(boxed("apptainer"), sim()));
  CHECK(outcome.code == 4);
  CHECK_HAS(outcome.findings("not_stopped"), "still answers");
}

TEST_CASE_FIXTURE(Workspace, "an ssh alias is called by its host name, or through its jump host") {
  write_file(path("config"),
             "Host near\n HostName 127.0.0.2\nHost far\n HostName 127.0.0.3\n ProxyJump near\n");
  const auto planned = [&](const std::string& host) {
    return run({"check", "--server", "ssh -tt -F config " + host + " llama-server --port ${PORT}", "-m",
                "m.gguf", "--dry-run"})
        .out;
  };
  CHECK_HAS(planned("near"), "answers at: http://127.0.0.2:${PORT}");
  CHECK_HAS(planned("far"), "-L '${PORT}:127.0.0.1:${PORT}'");
}

TEST_CASE_FIXTURE(Workspace,
                  "a unit is compared with llama serve on all checks, and config.ini spoils nothing") {
  const std::string server = real_build(9222) + "/bin/llama-server";
  // As builds from b10398 do, it takes flags from the user's file.
  write_script(path("llama"), fmt::format(R"sh([ "$1" = serve ] || exit 1; shift
if grep -q lora "$XDG_CONFIG_HOME/llama.cpp/config.ini"; then case "$*" in *scripted*) exit 1;; esac; fi
exec {} "$@")sh",
                                          server));
  fs::create_directories(path("config/llama.cpp"));
  write_file(path("config/llama.cpp/config.ini"), "[*]\nlora = x.gguf\nreasoning-format = auto\n");
  env["XDG_CONFIG_HOME"] = path("config");
  write_file(path("l.service"),
             fmt::format("[Service]\nExecStart={} -m {} -t 1 -c 1024 --chat-template-file {} --port 8080\n",
                         server, model(), template_path("json-calls")));
  const ToolRun outcome = run({"compare", "--old", "l.service", "--new", "./llama", "--checks",
                               "parser,cache", "-o", "json", "--out", "run"});
  CHECK_MESSAGE(outcome.code == 0, outcome.reason());
  CHECK(outcome.test_case("parser", "parallel").at("change") == "both_pass");
  CHECK_HAS(stored(), "reasoning-format = auto");
}

TEST_CASE_FIXTURE(Workspace, "a change to config.ini ends --skip-unchanged") {
  env["XDG_CONFIG_HOME"] = path("config");
  const auto is_skipped = [&] {
    return run({"check", "--server", sim(), "-m", model(), "--checks", "cache", "--results", "results",
                "--skip-unchanged", "-o", "json"})
               .json()
               .at("skipped") == true;
  };
  CHECK_FALSE(is_skipped());
  CHECK(is_skipped());
  fs::create_directories(path("config/llama.cpp"));
  write_file(path("config/llama.cpp/config.ini"), "c = 8\n");
  CHECK_FALSE(is_skipped());
}

TEST_CASE_FIXTURE(Workspace, "the command that is printed for refused flags works") {
  const std::string mine = fmt::format("{}/bin/llama-server -m {} -t 1 -c 1024 --draft-max 8 --draft-min 1",
                                       real_build(8646), model());
  const ToolRun refused = run({"compare", "--old", mine, "--new", real_build(9222), "--checks", "cache", "-o",
                               "json", "--out", "run"});
  CHECK(refused.code == 1);
  const std::string command = split(trim(refused.findings("flag_refused")), '\n').back();
  CHECK_HAS(command,
            "--new-remove='--draft-max --draft-min' --new-args='--spec-draft-n-max 8 --spec-draft-n-min 1'");
  CHECK(shell(replace_all(command, "llama-bracket compare", binary + " compare")).code == 0);
}

TEST_CASE_FIXTURE(Workspace, "the flags that --load-mode has replaced are respelt together") {
  const std::string strict = write_script(path("strict/llama-server"),
                                          "for a; do case $a in --no-mmap|--mlock) echo \"error: invalid "
                                          "argument: $a\"; exit 1;; esac; done; exit 0");
  CHECK_HAS(run(compare(sim(), strict + " --mlock --no-mmap")).findings("flag_refused"),
            "--new-remove='--mlock --no-mmap' --new-args='--load-mode mlock'");
}

TEST_CASE_FIXTURE(Workspace, "a roster's entry that cannot be run is a row, and a caveat on a pass") {
  fs::create_symlink(BRACKET_SIM, path("llama-server"));
  write_file(path("swap.yaml"),
             "models:\n  good: {cmd: ./llama-server -m model.gguf}\n  lost: {cmd: ./llama-server -m "
             "lost.gguf}\n  ears: {cmd: whisper-server}\n");
  const ToolRun outcome =
      run({"check", "--llama-swap", "swap.yaml", "--checks", "cache", "-o", "json", "--out", "run"});
  CHECK(outcome.code == 0);
  CHECK(outcome.effect_of(Ground::models_left_out) == "limit");
  CHECK(outcome.json().at("skipped_models").size() == 2);
  CHECK_HAS(run({"report", "run"}).out, "Not run");
}

TEST_CASE_FIXTURE(Workspace,
                  "run draft ranks the drafters that the build and the model have, and ends with advice") {
  REQUIRE(run({"model", "mtp", "mtp.gguf"}).code == 0);
  const auto sides = [&](const std::string& file, const Words& more) {
    const Json plan =
        run(Words{"run", "draft", "--server", real_build(9222), "-m", file, "--dry-run", "-o", "json", "--"} +
            more)
            .json();
    return join(mapped(plan.at("commands"), [](const Json& it) { return string_at(it, "side"); }), " ");
  };
  CHECK(sides("mtp.gguf", {}) == "off mtp ngram-simple ngram-map-k ngram-map-k4v ngram-mod ngram-cache");
  CHECK(sides(model(), {"-md", model()}) ==
        "off ngram-simple ngram-map-k ngram-map-k4v ngram-mod ngram-cache draft-model");

  const ToolRun outcome = run({"run",
                               "draft",
                               "--server",
                               real_build(9222),
                               "-m",
                               "mtp.gguf",
                               "-n",
                               "24",
                               "--spec-context",
                               "0",
                               "--brackets",
                               "1",
                               "-o",
                               "json",
                               "--out",
                               "run",
                               "--",
                               "-t",
                               "1",
                               "-c",
                               "1024",
                               "-np",
                               "1"});
  CHECK(outcome.code == 0);
  for (const Json& standing : outcome.json().at("ranking")) CHECK(standing.at("rank").is_number());
  CHECK_HAS(outcome.findings("no_drafts"), "found nothing to draft");
  CHECK(outcome.json().at("drafting_advice").at(0).at("tasks").size() > 5);
}

TEST_CASE_FIXTURE(Workspace, "a sleeping server and a router are measured without their loads") {
  fs::create_directories(path("models"));
  for (const char* name : {"models/a.gguf", "models/b.gguf"}) fs::copy_file(model(), path(name));
  const std::string port = split(RunningSim(*this, {}).address, ':')[1];
  const Process router(
      {{real_build(9222) + "/bin/llama-server", "--models-dir", path("models"), "--models-max", "1",
        "--sleep-idle-seconds", "1", "-t", "1", "-c", "1024", "--port", port},
       env},
      path("router.log"), {});
  const std::string url = "http://127.0.0.1:" + port;
  REQUIRE(eventually([&] { return shell("curl -sf " + url + "/health").code == 0; }));
  const ToolRun outcome =
      run({"compare",      "--old",    url,        "--old-model", "a",  "--new", url,     "--new-model", "b",
           "--interleave", "--checks", "speed",    "-p",          "64", "-n",    "4",     "-r",          "2",
           "--brackets",   "1",        "--margin", "99",          "-o", "json",  "--out", "run"});
  CHECK(outcome.findings("server_died") == "");
  REQUIRE(records("sample").size() == 4);
  // A load shows as time that the server's own timings lack, and takes several times this long.
  const auto hidden_ms = mapped(records("sample"), [](const Json& it) {
    return it.at("total_ms").get<double>() - it.at("prompt_ms").get<double>() -
           it.at("predicted_ms").get<double>();
  });
  CHECK(std::ranges::min(hidden_ms) < 100);
}
