// Variables reach the server, and no file or output. Nothing that the user's own server has is touched.
#include <cstring>

#include "base/random.hpp"
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// Every value has a mark, which no other text holds.
struct Planted {
  Environment env;
  Words marks;

  std::string lines(const char* form) const {
    return join(
        mapped(env, [&](const auto& it) { return fmt::format(fmt::runtime(form), it.first, it.second); }),
        "");
  }
};

std::string drawn(Random& random, std::string_view letters, std::size_t length) {
  std::string text;
  while (text.size() < length) text += letters[random.below(letters.size())];
  return text;
}

Planted plant(Random& random) {
  const Words forms = {"{}",           "postgres://me:{}@db/x", "https://h.example/{}",
                       "1 {} Main St", "{}@mail.example",       "a/{}=="};
  const Words prefixes = {"", "", "LLAMA_", "CUDA_", "my_"};
  Planted planted;
  for (std::size_t count = 1 + random.below(12); planted.env.size() < count;) {
    const std::string& mark = planted.marks.emplace_back(
        drawn(random, random.below(2) == 0 ? "abcdefghijklmnopqrstuvwxyz" : "ABCXYZabcxyz0123456789",
              12 + random.below(20)));
    planted.env[prefixes[random.below(prefixes.size())] + drawn(random, "ABCDEFGHIJ", 3 + random.below(8))] =
        replace_all(forms[random.below(forms.size())], "{}", mark);
  }
  return planted;
}

struct PrivateHost : Workspace {
  // It shows its variables in its log, and in the file `seen`.
  PrivateHost() {
    write_script(server, fmt::format("env | tee -a {}\nexec {} \"$@\"", path("seen"), BRACKET_SIM));
    write_script(path("bin/docker"), R"sh(case $1 in run) ;; *) exit 1;; esac
echo "$@" >engine-arguments
while [ "$1" != image ]; do case $1 in --env) export "$2";; -p) port=${2#*:};; esac; shift; done
exec ./llama-server --port "${port%:*}")sh");
    env["PATH"] = path("bin") + ":" + env["PATH"];
  }

  std::string save(const std::string& name, const std::string& text) const {
    write_file(path(name), text);
    return name;
  }

  // The arguments of `run` that give old's server these variables from one kind of input.
  Words input(const std::string& kind, const Planted& planted) {
    const std::string command = server + " -m " + model();
    const std::string quoted = planted.lines("{}='{}' ");
    save("vars", planted.lines("{}=\"{}\"\n"));
    save("probe.yaml", kind == "probe" ? "env:\n" + planted.lines("  {}: \"{}\"\n") : "format: 1\n");
    const std::map<std::string, Words> inputs = {
        {"unit",
         {"--old", save("l.service", fmt::format("[Service]\nEnvironmentFile={}\nExecStart={}\n",
                                                 path("vars"), command))}},
        {"script", {"--old", save("start.sh", "set -a; source ./vars; set +a\nenv\n" + command)}},
        {"compose",
         {"--old",
          save("c.yaml",
               "services: {s: {image: image, env_file: vars, command: -m /m.gguf -ngl 1 --port 1}}"),
          "--new-model", model(), "--old-stop", "true"}},
        {"llama-swap",
         {"--llama-swap", save("swap.yaml", fmt::format("models:\n  m:\n    cmd: {}\n    env:\n{}", command,
                                                        planted.lines("    - \"{}={}\"\n")))}},
        {"probe", {"--old", command}},
        {"pasted", {"--old", "A=1 " + quoted + command}},
        {"prefix", {"--old", "nice env " + quoted + command}},
        {"option", {"--old", command, "--old-env", quoted}},
        {"inherited", {"--old", command, "--after", "env"}},
        {"after", {"--old", command, "--after", planted.lines("echo {}='{}' | tee -a seen;")}},
        {"hook", {"--old", command, "--hook", planted.lines("echo {}='{}' | tee -a seen;") + "false"}}};
    if (kind == "inherited") env.insert(planted.env.begin(), planted.env.end());
    return Words{"run",   "probe.yaml", "--new", server, "--new-args", "--sim-no-such-flag", "--checks",
                 "speed", "-p",         "64",    "-n",   "8",          "--brackets",         "1"} +
           inputs.at(kind);
  }

  std::string server = path("llama-server");
};

}  // namespace

TEST_CASE(
    "a value that is planted under any name, in any input, reaches the server and nothing else (long)") {
  Random random(27);
  for (const std::string kind : {"unit", "script", "compose", "llama-swap", "probe", "pasted", "prefix",
                                 "option", "inherited", "after", "hook"}) {
    for (int draw = 0; draw < 2; ++draw) {
      PrivateHost host;
      const Planted planted = plant(random);
      const Words words = host.input(kind, planted);
      std::string all;
      const auto add = [&](const ToolRun& outcome) {
        all += outcome.out + outcome.err;
        return outcome.code;
      };
      INFO(kind, ": ", planted.lines("{}={}\n"));
      REQUIRE_MESSAGE(add(host.run(words + Words{"--dry-run"})) == 0, all);
      REQUIRE_MESSAGE(add(host.run(words + Words{"--out", "run", "-v"})) == 1, all);
      for (const char* format : {"json", "issue", "junit"}) add(host.run({"report", "run", "-o", format}));
      add(host.run({"history", "."}));
      all += host.stored() + host.shell("find run; cat engine-arguments").out;
      for (const auto& mark : planted.marks) {
        const auto at = all.find(mark.substr(0, 10));
        CHECK_MESSAGE(at == std::string::npos, all.substr(std::min(at, all.size()) - 80, 160));
        CHECK_HAS(host.read("seen"), mark);
      }
      CHECK(host.shell("find run -perm /077").out == "");
    }
  }
}

TEST_CASE_FIXTURE(Workspace, "a report does not show the values that an earlier version stored") {
  fs::copy(BRACKET_SOURCE "/tests/data/run-format-1", path("run"), fs::copy_options::recursive);
  REQUIRE(shell(R"(sed -i 's/\("command": \?"\)/\1GGML_A=1 DB=open-sesame /' run/*.json*)").code == 0);
  for (const char* format : {"json", "md", "html"}) {
    const std::string report = run({"report", "run", "-o", format}).out;
    CHECK_HAS(report, "GGML_A=1 DB=");
    CHECK_FALSE(contains(report, "open-sesame"));
  }
}

TEST_CASE("resume reads private values from their source again") {
  Random random(28);
  for (const std::string kind : {"unit", "script", "llama-swap", "probe", "option"}) {
    PrivateHost host;
    const Planted planted = plant(random);
    CAPTURE(kind);
    REQUIRE(host.run(host.input(kind, planted) + Words{"--out", "run"}).code == 1);
    write_file(host.path("run/records.jsonl"), "");
    fs::remove(host.path("seen"));
    if (kind == "option") {
      CHECK_HAS(host.run({"resume", "run"}).err, "which was not stored; set that variable");
      host.env.insert(planted.env.begin(), planted.env.end());
    }
    const ToolRun outcome = host.run({"resume", "run"});
    CHECK_MESSAGE(outcome.code == 1, outcome.err);
    for (const auto& assignment : assignments(planted.env)) CHECK_HAS(host.read("seen"), assignment + "\n");
    CHECK_FALSE(contains(host.read("seen"), "=***"));
  }
}

TEST_CASE_FIXTURE(PrivateHost, "a change in a value that is not stored ends --skip-unchanged") {
  const auto is_skipped = [&](const char* assignment) {
    return run({"check", "--server", fmt::format("{} {}", assignment, BRACKET_SIM), "-m", model(), "--checks",
                "cache", "--results", "results", "--skip-unchanged", "-o", "json"})
               .json()
               .at("skipped") == true;
  };
  CHECK_FALSE(is_skipped("KNOB=1"));
  CHECK(is_skipped("KNOB=1"));
  CHECK_FALSE(is_skipped("KNOB=2"));
}

TEST_CASE_FIXTURE(Workspace, "a real server's copies write to none of its files") {
  REQUIRE(shell("mkdir slots; echo live | tee a.log b.log c.log >slots/s.bin").code == 0);
  write_file(
      path("save.json"),
      R"({"format": 1, "requests": [{"name": "save", "path": "/slots/0?action=save", "body": {"filename": "s.bin"}}]})");
  env["LLAMA_LOG_FILE"] = env["LLAMA_ARG_LOG_FILE"] = path("a.log");
  const std::string side = fmt::format(
      "{}/bin/llama-server -m {} -c 512 --log-file b.log --slot-save-path slots", real_build(9222), model());
  const ToolRun outcome =
      run({"compare", "--old", side, "--new", real_build(8646), "--new-args", "--log-file c.log",
           "--scenarios", "save.json", "--case", "api:save", "-o", "json"});
  detail(outcome, "api", "save", "both_pass");
  CHECK(shell("cat a.log b.log c.log slots/*").out == "live\nlive\nlive\nlive\n");

  write_script(path("config/llama.cpp/config.ini"), "log-file = a.log");
  env["XDG_CONFIG_HOME"] = path("config");
  CHECK_HAS(run({"doctor", side}).err, "would empty your server's log");
}

TEST_CASE_FIXTURE(Workspace, "a real server at a URL survives every check though its logits are NaN") {
  std::string bytes = read("model.gguf");
  std::memset(bytes.data() + bytes.size() - 4096, 0xFF, 4096);
  write_file(path("nan.gguf"), bytes);
  const std::string port = split(RunningSim(*this, {}).address, ':')[1];
  Process server({{real_build(9222) + "/bin/llama-server", "-m", path("nan.gguf"), "-t", "1", "-c", "4096",
                   "--port", port},
                  env},
                 path("server.log"), {});
  const std::string url = "http://127.0.0.1:" + port;
  REQUIRE(eventually([&] { return shell("curl -sf " + url + "/health").code == 0; }));
  const ToolRun outcome =
      run({"compare", "--old", real_build(9222) + "/bin/llama-server -t 1 -c 4096", "--new", url, "-m",
           model(), "--checks", "cache,recall,quality,api", "-o", "json"});
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "api", "chat-grammar", "regressed"), "its logits are NaN");
  detail(outcome, "api", "chat-invalid-utf8", "not_testable");
  detail(outcome, "api", "chat-wholly-cached-prompt", "not_testable");
  CHECK_FALSE(server.wait(0).has_value());
}
