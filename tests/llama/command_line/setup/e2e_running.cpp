// The side `running`, beside a server that the tool has not started.
#include <csignal>

#include "support/serving_host.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct LiveHost : ServingHost {
  LiveHost() {
    env["XDG_CACHE_HOME"] = path("cache");
    for (const char* build : {"old/llama-server", "new/llama-server"}) {
      fs::create_directories(fs::path(path(build)).parent_path());
      fs::copy_file(BRACKET_SIM, path(build));
    }
  }

  std::string serve_sim() {
    return serve(
        "cd old; GGML_A=1 HOOK=https://h.example/T0k3n-9x exec ./llama-server -m ../model.gguf --sim-journal "
        "../journal");
  }
  ToolRun compare_with(const std::string& side) const {
    return run({"compare", "--old", side, "--new", "new", "--checks", "cache", "-o", "json", "--out", "run"});
  }
  // Among processes of its own, so that no other test's server is seen.
  ToolRun alone(const std::string& text) const {
    if (shell("unshare -Urpmf --mount-proc true").code != 0) skip_without("unshare, with user namespaces");
    write_script(
        path("alone.sh"),
        fmt::format(
            "lb={}\nup() {{ until curl -sf 127.0.0.1:$1/health >/dev/null; do sleep 0.05; done; }}\n{}",
            shell_quote(binary), text));
    return shell("unshare -Urpmf --mount-proc ./alone.sh");
  }
};

}  // namespace

TEST_CASE_FIXTURE(LiveHost, "both sides get the running server's command, and it is sent nothing") {
  env["GGML_OURS"] = "1";
  const std::string side = serve(
      "cd old; GGML_A=1 exec env -u GGML_OURS nice -n 3 ./llama-server -m ../model.gguf -t 3 --sim-journal "
      "../journal");
  const ToolRun outcome = compare_with(side);
  REQUIRE_MESSAGE(outcome.code == 0, outcome.out, outcome.err);
  const Json sides = outcome.json().at("sides");
  for (const auto& [at, build] : {std::pair(0, "old"), {1, "new"}}) {
    const std::string command = string_at(sides.at(at), "command");
    CHECK_HAS(command, fmt::format("cd {} && env -u GGML_OURS GGML_A=1 ", path("old")));
    CHECK_HAS(command, fmt::format("{}/llama-server -t 3 --sim-journal ../journal -m {}", path(build),
                                   path("old/../model.gguf")));
    CHECK((contains(command, "nice -n ") || status_of(getpid()).nice == 19));
  }
  CHECK_FALSE(journal("request").empty());
  CHECK(std::ranges::none_of(journal("request"), [&](const Json& it) { return it.at("pid") == servers[0]; }));
  CHECK(is_alive(servers[0]));
}

TEST_CASE_FIXTURE(LiveHost, "old is the running server when there is just one") {
  const ToolRun outcome = alone(fmt::format(R"sh(try() {{ "$lb" run quick --new new --dry-run "$@" 2>&1; }}
      try
      old/llama-server -m model.gguf -t 1 --port {0} & up {0}; try
      old/llama-server -m other.gguf -t 2 --port {1} & up {1}; try; try --old running:1)sh",
                                            free_port(), free_port()));
  CHECK_HAS(outcome.out, "--old is required, since no llama-server is running");
  CHECK_HAS(outcome.out, path("new/llama-server") + " -t 1 -m " + model());
  CHECK_HAS(outcome.out, "2 llama-servers are running; name one of running:");
  CHECK_HAS(outcome.out, "(other.gguf)");
  CHECK_HAS(outcome.out, "no llama-server listens on port 1");
}

TEST_CASE_FIXTURE(LiveHost, "llama-swap's port stands for the server that it has loaded") {
  const std::string port = free_port();
  fs::copy_file(BRACKET_SIM, path("llama-swap"));
  const ToolRun outcome = alone(fmt::format(R"sh(try() {{ "$lb" check --server running:{0} --dry-run 2>&1; }}
      ./llama-swap --port {0} & up {0}; try; kill $!; wait
      (old/llama-server -m model.gguf -t 7 --port {1} & exec ./llama-swap --port {0}) & up {0}; up {1}; try)sh",
                                            port, free_port()));
  CHECK_HAS(outcome.out, "llama-swap has no llama-server loaded");
  CHECK_HAS(outcome.out, "old/llama-server -t 7");
}

TEST_CASE_FIXTURE(LiveHost, "a server in a container is copied as its engine describes it") {
  const std::string id(64, 'a');
  write_script(path("containers/" + id + "/hostname"), "");
  write_file(path("container.json"),
             fmt::format(R"([{{"Image": "sha256:old", "Config": {{"Image": "llama.cpp:server"}},
      "Mounts": [{{"Type": "bind", "Source": "{}", "Destination": "/models", "RW": false}}],
      "HostConfig": {{"DeviceRequests": [{{"Count": -1}}]}},
      "NetworkSettings": {{"Ports": {{"{}/tcp": [{{"HostPort": "1234"}}]}}}}}}])",
                         path(""), 8123));
  write_script(
      path("bin/docker"),
      R"(case $* in inspect*) cat container.json;; *server) echo '[{"Id": "sha256:pulled"}]';; *) exit 1;; esac)");
  env["PATH"] = path("bin") + ":" + env["PATH"];
  const ToolRun outcome = alone(fmt::format(R"sh(
      env -i GGML_A=1 unshare -mn /bin/sh -c 'mount --bind containers/{}/hostname /etc/hostname
        exec old/llama-server -m /models/model.gguf --host 0.0.0.0 --port 8123 --sim-journal journal' &
      until [ -s journal ]; do sleep 0.05; done
      "$lb" compare --old running:1234 --new new --dry-run 2>&1)sh",
                                            id));
  CHECK_HAS(outcome.out,
            "docker run --rm --name 'llama-bracket-${PORT}' --volume " + path("") + ":/models:ro --gpus all");
  CHECK_HAS(outcome.out, "--env GGML_A=1 sha256:old -m /models/model.gguf");
  CHECK_HAS(outcome.out,
            "new: GGML_A=1 " + path("new/llama-server") + " --sim-journal journal -m " + model());
}

TEST_CASE_FIXTURE(LiveHost, "a binary that has been rebuilt is compared with the code that still runs") {
  const std::string side = serve_sim();
  const std::string before = shell("sha256sum old/llama-server").out.substr(0, 64);
  REQUIRE(shell("rm old/llama-server; cp new/llama-server old/; echo rebuilt >>old/llama-server").code == 0);
  const ToolRun outcome = run({"compare", "--old", side, "--new", "old", "--checks", "cache", "-o", "json"});
  REQUIRE_MESSAGE(outcome.code == 0, outcome.out, outcome.err);
  const Json sides = outcome.json().at("sides");
  CHECK_HAS(to_text(sides.at(0).at("build")), before);
  CHECK_FALSE(contains(to_text(sides.at(1).at("build")), before));
  CHECK_HAS(outcome.findings("command_adjusted"), "uses a copy of that code");
}

TEST_CASE_FIXTURE(LiveHost, "a real router is read as its models, and one of its children as itself") {
  fs::create_directories(path("models"));
  for (const char* name : {"models/a.gguf", "models/b.gguf"}) fs::copy_file(model(), path(name));
  const std::string side =
      serve("exec " + real_build(9222) + "/bin/llama-server --models-dir models -t 1 -c 1024");
  REQUIRE(shell(R"(curl -sf -d '{"model": "b", "prompt": "a", "n_predict": 1}' 127.0.0.1:)" +
                split(side, ':')[1] + "/completion")
              .code == 0);
  const Json plan =
      run({"compare", "--old", side, "--new", real_build(8646), "--dry-run", "-o", "json"}).json();
  CHECK(mapped(plan.at("models"), [](const Json& it) { return string_at(it, "model"); }) ==
        Words{"a", "b", "router"});

  const pid_t child =
      filtered(all_processes(), [&](pid_t it) { return status_of(it).parent == servers[0]; }).at(0);
  const ToolRun outcome = run({"check", "--server", fmt::format("running:{}", ports_of(child).at(0)),
                               "--checks", "cache", "-o", "json"});
  CHECK_MESSAGE(outcome.code == 0, outcome.out, outcome.err);
  CHECK_HAS(string_at(outcome.json().at("sides").at(0), "command"), "models/b.gguf");
}

TEST_CASE_FIXTURE(
    LiveHost,
    "where a copy will not fit, the run ends, or at a terminal waits until the user has made room") {
  const std::string side = serve_sim();
  write_script(path("bin/nvidia-smi"),
               fmt::format(R"(if kill -0 {0} 2>/dev/null; then used=20000; else used=0; fi
case $1 in --query-gpu=*) echo "Card, 24000, 40, 1000, $used, GPU-1, 1";; *) [ $used = 0 ] || echo "{0}, llama-server, $used, GPU-1";; esac)",
                           servers[0]));
  env["PATH"] = path("bin") + ":" + env["PATH"];
  const ToolRun refused = compare_with(side);
  CHECK(refused.code == 4);
  CHECK_HAS(refused.reason(), "holds 20000 MiB of VRAM, and 4000 MiB are free");
  CHECK(journal("launch").size() == 1);

  prefix = {"/bin/sh", "-c", R"(exec script -qefc "$0 $*" screen </dev/null)"};
  const pid_t waiting = start({"resume", "run"});
  REQUIRE(eventually([&] { return contains(read("screen"), "Stop it now"); }));
  CHECK(is_alive(servers[0]));
  kill(std::exchange(servers, {})[0], SIGTERM);
  CHECK(finish(waiting).code == 0);
  CHECK_FALSE(contains(stored(), "T0k3n"));
}

TEST_CASE_FIXTURE(LiveHost, "a start-up script harms neither the running server nor its log") {
  serve_sim();
  write_file(path("pid"), std::to_string(servers[0]));
  write_file(path("server.log"), "live");
  for (const char* before :
       {"xargs kill <pid", "set -e; kill $(cat pid); while kill -0 $(cat pid); do sleep 1; done",
        "kill -0 $(cat pid) && { echo it runs; exit 1; }"}) {
    write_script(path("start.sh"), std::string(before) + "\nexec new/llama-server -t 2 \"$@\" >server.log");
    for (const char* side : {"./start.sh", "nice sh start.sh"}) {
      const ToolRun outcome =
          run({"check", "--server", side, "-m", model(), "--checks", "cache", "-o", "json"});
      CHECK_MESSAGE(outcome.code == 0, before, outcome.err);
      CHECK_HAS(string_at(outcome.json().at("sides").at(0), "command"), "new/llama-server -t 2");
    }
  }
  CHECK(is_alive(servers[0]));
  CHECK(read("server.log") == "live");
}

TEST_CASE_FIXTURE(LiveHost, "a wrapper whose server keeps a log is read, whatever its name") {
  for (const char* name : {"./wrap.sh", "./llama-server"}) {
    for (const char* text :
         {R"(exec new/llama-server --log-file a.log "$@")",
          R"(LLAMA_LOG_FILE=a.log exec new/llama-server "$@")", R"(exec new/llama-server "$@" 2>a.log)",
          R"(new/llama-server "$@" | tee a.log)"}) {
      write_script(path(name), text);
      const std::string plan = run({"check", "--server", name, "-m", model(), "--dry-run"}).out;
      CHECK_MESSAGE((contains(plan, path("new/llama-server -m")) && !contains(plan, "a.log")), name, text,
                    plan);
    }
  }
}

TEST_CASE_FIXTURE(LiveHost, "the memory that is free beside the running server decides no flag") {
  serve_sim();
  write_script(path("bin/nvidia-smi"), "echo 1500");
  write_script(path("start.sh"), fmt::format(R"sh(kill {}; N=0
[ $(bin/nvidia-smi --query-gpu=memory.free) -gt 20000 ] && N=99
new/llama-server -m model.gguf -ngl $N)sh",
                                             servers[0]));
  CHECK_HAS(run({"check", "--server", "./start.sh", "--dry-run"}).err, "-ngl depends on nvidia-smi");
}

TEST_CASE_FIXTURE(LiveHost, "a real server's model that has since been replaced is told of") {
  const std::string side =
      serve(fmt::format("exec {}/bin/llama-server -m {} -t 1 -c 512", real_build(9222), model()));
  const auto plan = [&] {
    return run({"compare", "--old", side, "--new", real_build(8646), "--dry-run"}).out;
  };
  env["LD_LIBRARY_PATH"] = "/only/ours";
  CHECK_FALSE(contains(plan(), "another file"));
  CHECK_FALSE(contains(plan(), "/only/ours"));
  REQUIRE(shell("cp model.gguf next; mv next model.gguf").code == 0);
  CHECK_HAS(plan(), "is another file than when your server loaded it");
}

TEST_CASE_FIXTURE(LiveHost, "without a sandbox a script is refused, and not run") {
  write_script(path("start.sh"), "touch ran; exec new/llama-server \"$@\"");
  prefix = {"/usr/bin/strace", "-fo", "/dev/null"};  // a process can have only one tracer
  env["ASAN_OPTIONS"] = "detect_leaks=0";
  const ToolRun outcome = run({"check", "--server", "./start.sh", "-m", model()});
  CHECK(outcome.code == 2);
  CHECK_HAS(outcome.err, "give `running` as the side");
  CHECK_FALSE(fs::exists(path("ran")));
}
