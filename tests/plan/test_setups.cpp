// From the files that start a user's server to the commands that we launch.
#include "plan/options.hpp"
#include "support/probes.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct SetupDesk : Desk {
  SetupDesk() {
    for (const char* name : {"llama", "server-vulkan", "llama-server"})
      write_script(folder.path() / "opt" / name, "");
    write_script(folder.path() / "tools/toolbox", "");
    fs::create_symlink("/bin/bash", folder.path() / "tools/bash");
  }

  std::string sample(const std::string& name) const {
    return save(name, replace_all(data_file("setups/" + name), "/opt/llama/", root + "/opt/"));
  }
  std::string served_by(const std::string& side) {
    flags.only_side.text = side;
    return join(commands(plan()), "\n");
  }
  std::string fault_of(const std::string& side) {
    return replace_all(refusal([&] { served_by(side); }), root + "/", "");
  }
  Words compared(const std::string& old_side, const std::string& new_side) {
    flags.old_side.text = old_side;
    flags.new_texts = {new_side};
    return commands(plan());
  }
};

}  // namespace

TEST_CASE_FIXTURE(SetupDesk, "a unit gives its command, variables and folder, as a file or pasted") {
  const std::string expected =
      "server: cd . && CUDA_VISIBLE_DEVICES=1 LLAMA_ARG_CTX_SIZE=4096 ./opt/llama-server --slot-save-path "
      "./slots -m /models/a.gguf";
  CHECK(served_by(sample("05-llama.service")) == expected);
  CHECK(served_by(read_file(root + "/05-llama.service", 4096).value_or("")) == expected);

  save("big.env", "# sizes\nFLAGS=\"-c 8 -a 'x y'\"\nA=file\n");
  fs::create_directories(root + "/l@.service.d");
  save("l@.service",
       "\xEF\xBB\xBF[Service]\r\nEnvironmentFile=%h/%i.env\r\nEnvironmentFile=-/"
       "none\r\nEnvironment=A=unit\r\nExecStart=/bin/false\r\n");
  save("l@.service.d/override.conf",
       "[Service]\nWorkingDirectory=~\nExecStart=\nExecStart=-%h/a/bin/llama-server $FLAGS \\\n# -t 1 \\\n "
       "-m ${A}.gguf --log-file x -ot a\\.b=100%%\n");
  CHECK(
      served_by(root + "/l@big.service") ==
      R"(server: cd . && A='***' FLAGS='***' ./a/bin/llama-server -c 8 -a 'x y' -ot 'a\.b=100%' -m ./file.gguf)");
  CHECK_HAS(fault_of(root + "/l@.service"), "l@.service:2: %i needs the name of an instance");
  CHECK_HAS(fault_of(save("x.service", "[Service]\nExecStart=/bin/sleep 1\n")),
            "x.service:2: it runs sleep, not llama-server");
  CHECK(served_by(save("y.service",
                       "[Service]\nExecStart=/bin/bash -c 'pkill x; exec %h/a/bin/llama-server -m /m.gguf -t "
                       "$$((1+1))'\n")) == "server: cd . && ./a/bin/llama-server -t 2 -m /m.gguf");
}

TEST_CASE_FIXTURE(SetupDesk, "a compose service runs under a name and a port of our own") {
  const std::string file = sample("06-compose.yaml");
  const std::string expected =
      "server: ./tools/docker run --rm --name llama-bracket-1 --volume /models:/models:ro -p "
      "127.0.0.1:1:8080 --env LLAMA_ARG_CTX_SIZE=4096 example/llama-server:cuda -m /models/a.gguf --host "
      "0.0.0.0 --port 8080 -ngl 99";
  for (const auto& side : {file, file + "#llama", "docker compose -f " + file + " up -d"})
    CHECK(served_by(side) == expected);
  CHECK(join(plan().sides[0].command.stop, " ") == root + "/tools/docker stop -t 5 llama-bracket-${PORT}");
  CHECK_HAS(fault_of(file + "#lama"), "did you mean 'llama'?");

  fs::create_directories(root + "/My_App");
  save("My_App/c.yml", "services: {llama-server: {build: ., volumes: ['hf:/hf'], command: -hf a/b}}");
  CHECK_HAS(served_by(root + "/My_App/./c.yml"),
            "--volume my_app_hf:/hf -p 127.0.0.1:1:8080 my_app-llama-server");

  save(".env", "MODEL_FILE=b.gguf # the big one\n");
  const std::string two = save("two.yml", R"(services:
  ui: {image: open-webui, environment: ["URL=${NOT_SET}"]}
  chat:
    image: llama.cpp:server
    container_name: mine
    volumes: [./ggufs:/models]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["1"]}]}}}
    entrypoint: [sh, -c]
    command:
      - mkdir /a/b && exec /app/llama-server -m /models/${MODEL_FILE} -c ${CTX:-8} --port $${P:-81} >/a/b/log
)");
  CHECK(served_by(two) ==
        "server: ./tools/docker run --rm --name llama-bracket-1 --volume ./ggufs:/models --gpus "
        "'\"device=1\"' --entrypoint /app/llama-server "
        "-p 127.0.0.1:1:81 llama.cpp:server -m /models/b.gguf --host 0.0.0.0 --port 81 -c 8");
  flags.only_side.text.clear();
  CHECK(compared(two, a)[1] == "new: ./a/bin/llama-server -c 8 -m ./ggufs/b.gguf");
  CHECK_HAS(compared(two, "llama.cpp:next")[1], "llama.cpp:next -m /models/b.gguf");
  save("slots.yml",
       "services: {s: {image: llama.cpp, volumes: ['./s:/s'], command: -m /m.gguf --slot-save-path /s}}");
  CHECK_HAS(compared(root + "/slots.yml", "llama.cpp:next")[0], "--slot-save-path /tmp/");
  save("own.yml", "services: {s: {image: mine, command: llama-server -m /m.gguf}}");
  CHECK_HAS(compared(root + "/own.yml", "ghcr.io/ggml-org/llama.cpp:server")[1],
            "llama.cpp:server -m /m.gguf");
  CHECK_HAS(compared(root + "/own.yml", "mine:next")[1], "mine:next llama-server -m /m.gguf");
  compared(two, a);
  fs::remove(root + "/.env");
  CHECK_HAS(refusal([&] { plan(); }), "two.yml:10: $MODEL_FILE is not set");
}

TEST_CASE_FIXTURE(SetupDesk, "a start-up script is read, unless it can be launched like the server") {
  const std::string script = sample("07-start.sh");
  CHECK(served_by(script) == "server: ./opt/llama-server -c 4096 -ngl 99 -m /models/a.gguf");
  CHECK(served_by(read_file(script, 4096).value_or("")) == served_by(script));
  const std::string two =
      save("two.sh", fmt::format("{0} -m /a.gguf --port 1 &\n{0} -m /b.gguf --port 2\n", a));
  CHECK_HAS(fault_of(two), "two.sh#1");
  CHECK(served_by(two + "#2") == "server: ./a/bin/llama-server -m /b.gguf");

  const std::string passing = write_script(folder.path() / "pass.sh", "exec " + a + " -m /own.gguf \"$@\"");
  CHECK(served_by(passing) == "server: ./a/bin/llama-server -m /own.gguf");
  flags.models = {"/m.gguf"};
  CHECK(served_by(passing) == "server: ./a/bin/llama-server -m /m.gguf");
  write_script(passing, "export GGML_A=1\nexec " + a + " -t 1 \"$@\"");
  CHECK(served_by(passing) == "server: ./pass.sh -m /m.gguf");
  for (const char* ending : {" -t 1 \"$@\" >log", " -t 1 \"$@\"; kill 1"}) {
    write_script(passing, a + ending);
    CHECK(served_by(passing) == "server: ./a/bin/llama-server -t 1 -m /m.gguf");
  }
  CHECK_HAS(fault_of(write_script(folder.path() / "other.sh", "echo >ran; exec other \"$@\"")),
            "without starting llama-server");
  CHECK_HAS(fault_of(save("start.bat", "llama-server.exe")), "a script for Windows");
  write_script(passing,
               "pkill llama-server\nexport LLAMA_LOG_FILE=mine.log\nexec " + a + " -m /own.gguf \"$@\"");
  CHECK(served_by(passing) == "server: ./a/bin/llama-server -m /m.gguf");
  CHECK_HAS(served_by(save("gpu.sh", fmt::format("if [ -c /dev/null ]; then {0} -ngl 9; else {0}; fi", a))),
            "-ngl 9");
  CHECK_HAS(served_by(save("ladder.sh", fmt::format("for n in 9 0; do {} -ngl $n && break; done", a))),
            "-ngl 9");
  CHECK_HAS(served_by(save("box.sh", "docker run -d --network web -v ./m:/m llama.cpp -m /m/a.gguf")),
            "--network web --volume /");
}

TEST_CASE_FIXTURE(SetupDesk, "serve stays the first word of the unified binary") {
  flags.only_side.text = root + "/opt/llama";
  CHECK(commands(plan("args: -c 8\nmodels: [/m.gguf]")) ==
        Words{"server: ./opt/llama serve -c 8 -m /m.gguf"});
  flags.only_side.text.clear();
  CHECK(compared(root + "/opt/llama serve -m /m.gguf", a)[1] == "new: ./a/bin/llama-server -m /m.gguf");
  CHECK(compared(a + " -m /m.gguf", root + "/opt/llama")[1] == "new: ./opt/llama serve -m /m.gguf");
}

TEST_CASE_FIXTURE(SetupDesk, "a toolbox gets our port and variables, and a command that stops its server") {
  flags.only_side.text = "GGML_A=1 toolbox run -c llama-server llama-server -m /m.gguf --port 8080";
  CHECK(commands(plan()) ==
        Words{"server: ./tools/toolbox run -c llama-server env GGML_A=1 llama-server -m /m.gguf"});
  CHECK_HAS(join(plan().sides[0].command.stop, " "), "toolbox run -c llama-server pkill");
}

TEST_CASE_FIXTURE(SetupDesk, "odd entries of llama-swap leave the others to run") {
  const auto roster = [&](const std::string& name) {
    flags.settings[option::k_llama_swap].values = {sample(name)};
    return commands(plan());
  };
  CHECK(roster("01-swap-one-odd-entry.yaml") ==
        Words{"server: ./opt/llama-server -c 4096 -m /models/a.gguf"});
  CHECK(mapped(plan().left_out, &LeftOut::is_foreign) == std::vector{true, true});
  CHECK(roster("02-swap-llama-serve.yaml") == Words{"server: ./opt/llama serve -c 4096 -m /models/a.gguf",
                                                    "server: ./opt/server-vulkan -c 4096 -m /models/a.gguf"});
  CHECK(roster("03-swap-shell-default.yaml") ==
        Words{"server: ./opt/llama-server -c 4096 -m /models/a.gguf"});
  flags.old_side.text = a;
  CHECK(commands(plan()) == Words{"old: ./a/bin/llama-server -c 4096 -m /models/a.gguf",
                                  "new: ./opt/llama-server -c 4096 -m /models/a.gguf"});
}

TEST_CASE_FIXTURE(SetupDesk, "a second llama-swap file is the new side") {
  flags.settings[option::k_llama_swap].values = {
      save("old.yaml",
           fmt::format("models:\n  m: {{cmd: {0} -m /q8.gguf -c 1}}\n  gone: {{cmd: {0} -m /g.gguf}}\n", a))};
  flags.settings[option::k_new_llama_swap].values = {
      save("new.yaml", "models:\n  m: {cmd: opt/llama-server -m /q4.gguf -t 2}\n")};
  CHECK(commands(plan()) ==
        Words{"old: ./a/bin/llama-server -c 1 -m /q8.gguf", "new: ./opt/llama-server -t 2 -m /q4.gguf"});
  CHECK(plan().skipped == Words{"skipped gone: new's file has no entry of this name"});
}

TEST_CASE_FIXTURE(SetupDesk, "a preset's section overrides by option, and may name a download") {
  flags.settings[option::k_models_preset].values = {sample("04-preset.ini")};
  CHECK(served_by(a) ==
        "server: ./a/bin/llama-server --n-cpu-moe 30 -c 4096 --temp 0.6 -hf example-org/tiny-GGUF:Q8_0\n"
        "server: ./a/bin/llama-server -c 4096 -ncmoe 10 -m /models/a.gguf");
}

TEST_CASE_FIXTURE(SetupDesk, "a router's models are launched as it would launch them") {
  fs::create_directories(root + "/d/big");
  for (const char* name :
       {"d/small.gguf", "d/big/b-00001-of-00002.gguf", "d/big/b-00002-of-00002.gguf", "d/big/mmproj.gguf"})
    save(name, "");
  const std::string router = fmt::format("{} --models-dir {}/d --models-preset {} --models-max 1 -ncmoe 5", a,
                                         root, save("p.ini", "[*]\nncmoe = 9\n[small]\nc = 8\n"));
  const Words lines = compared(router, root + "/opt");
  REQUIRE(lines.size() == 6);
  CHECK_HAS(lines[5], "new: ./opt/llama-server --models-dir");  // the router itself
  CHECK(lines[0] ==
        "old: ./a/bin/llama-server --mmproj ./d/big/mmproj.gguf -ncmoe 5 -m ./d/big/b-00001-of-00002.gguf");
  CHECK(lines[3] == "new: ./opt/llama-server -c 8 -ncmoe 5 -m ./d/small.gguf");
  flags.models = {"small"};
  CHECK(commands(plan()) == Words{lines[2], lines[3], lines[4], lines[5]});
}

TEST_CASE_FIXTURE(
    SetupDesk, "new runs old's command line where it could not run without, and is offered that elsewhere") {
  const std::string mine = "GGML_A=1 numactl -N 0 " + a + " -m /m.gguf --no-mmap -c 8";
  CHECK(compared(mine, root + "/opt")[1] ==
        "new: GGML_A=1 ./tools/numactl -N 0 ./opt/llama-server --no-mmap -c 8 -m /m.gguf");
  flags.models = {"/m.gguf"};
  CHECK(commands(plan())[1] == "new: ./opt/llama-server -m /m.gguf");
  CHECK_HAS(plan().warnings.at(0), "runs without old's GGML_A=1 --no-mmap -c 8. --new-like-old");
  flags.settings[option::k_new_like_old] = {{"true"}, "--new-like-old"};
  flags.new_side.remove = {"--no-mmap --ctx-size"};
  flags.new_side.args = {"-c 9"};
  CHECK(commands(plan())[1] == "new: GGML_A=1 ./tools/numactl -N 0 ./opt/llama-server -c 9 -m /m.gguf");
  flags.old_side.text = "http://box";
  CHECK_HAS(refusal([&] { plan(); }), "old has a url");
}

TEST_CASE_FIXTURE(SetupDesk, "a flag that adds up is replaced, not joined") {
  const auto with = [&](const std::string& shared, const std::string& own) {
    const Plan planned = plan(
        fmt::format("models: [/m.gguf]\nargs: {}\nsides:\n  s: {{command: a, args: '{}'}}", shared, own));
    return join(planned.sides[0].command.args, " ") + (planned.sides[0].notes.empty() ? "" : " (noted)");
  };
  CHECK(with("--n-cpu-moe 30 -c 1", "-ncmoe 10 -c 2") == "-c 1 -ncmoe 10 -c 2 (noted)");
  CHECK(with("-cmoe", "-ncmoe 10") == "-ncmoe 10 (noted)");
  CHECK(with("-ot exps=CPU", "-ncmoe 10") == "-ncmoe 10 (noted)");
  CHECK(with("-ot a=CPU -ot b=CPU", "-ot c=CPU -ot d=CPU") == "-ot c=CPU -ot d=CPU (noted)");
  CHECK(with("-ncmoe 3", "-ot blk.0=CUDA0") == "-ot blk.0=CUDA0 -ncmoe 3 (noted)");
  CHECK(with("--spec-default", "--spec-type none") == "--spec-type none (noted)");
  CHECK(with("--override-kv a=int:1,b=int:2", "--override-kv a=int:3") ==
        "--override-kv b=int:2 --override-kv a=int:3 (noted)");
  CHECK(with("--lora /x.gguf", "-c 1") == "--lora /x.gguf -c 1");

  outer["LLAMA_ARG_N_CPU_MOE"] = "40";
  flags.server_flags = {"-ot", "x=CPU"};
  CHECK(commands(plan("models: [/m.gguf]\nargs: -ncmoe 30\nmatrix:\n  builds: [a]\n  moe: [-ncmoe 10]\n  a: "
                      "[-ot a=CPU]\n  b: [-ot b=CPU]")) ==
        Words{"ncmoe-10+ot-a=CPU+ot-b=CPU: env -u LLAMA_ARG_N_CPU_MOE ./a/bin/llama-server -ncmoe 10 -ot "
              "a=CPU -ot b=CPU -m /m.gguf"});
}

TEST_CASE_FIXTURE(SetupDesk, "a sweep's best sides are saved with all of the run's options") {
  const std::string yaml = R"(models: [/m.gguf]
sides: {old: a, new: opt/llama}
rank: true
checks: [speed, load, recall, memory]
accept: ['api:*']
brackets: 3
budget: 90s
prefill-timeout: 7s
seed: 5
extra-body: {max_tokens: 9, top_k: 2}
deep-recall: true
max-ram: 24G
max-ready: 2m
memory-growth: 8
goodput: [ttft=500ms]
)";
  const Plan first = plan(yaml);
  const std::string saved =
      probe_text(all_checks(), first, {"old", "new"}, {.keeps_seed = true, .before = "echo hi"});
  CHECK(all_checks().codec().encode_manifest({.plan = plan(saved)}) ==
        all_checks().codec().encode_manifest({.plan = first}));
  CHECK_HAS(saved, "echo hi");
}
