#include "llama/command_line/renamed_flags.hpp"
#include "plan/options.hpp"
#include "support/probes.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

constexpr const char* k_swap = R"(healthCheckTimeout: 300
macros:
  server: >
    ${env.HOME}/a/bin/llama-server --port ${PORT}
  ctx: 4096
  common: ${server} -c ${ctx}
models:
  "org/coder:q4":
    macros: {ctx: 16384}
    aliases: [coder]
    env: ["CUDA_VISIBLE_DEVICES=0,1"]
    cmd: |
      # it's the big one
      ${common} --model "/my models/c.gguf" \
        -ot blk\.(1|2)$=CPU --chat-template-kwargs '{"a": 1}' -a ${MODEL_ID}
  pinned:
    cmd: numactl -N 0 ${common} -m p.gguf
  speech:
    cmd: whisper-server --port ${PORT}
  boxed:
    cmd: docker run img llama-server -m /x.gguf
  embed:
    cmd: ${common} -m e.gguf --embeddings
)";

}  // namespace

TEST_CASE_FIXTURE(Desk, "a llama-swap roster keeps each model's flags and changes only the binary") {
  flags.settings[option::k_llama_swap].values = {save("config.yaml", replace_all(k_swap, "\n", "\r\n"))};
  flags.new_texts = {b};
  flags.settings[option::k_checks].values = {"speed"};
  const Plan planned = plan();
  const std::string boxed =
      "old: ./tools/docker run --rm --name llama-bracket-1 -p 127.0.0.1:1:8080 "
      "img llama-server -m /x.gguf --host 0.0.0.0 --port 8080";
  const std::string coder =
      R"( -c 16384 -ot 'blk.(1|2)$=CPU' --chat-template-kwargs '{"a": 1}' -a org/coder:q4 -m '/my models/c.gguf')";
  CHECK(commands(planned) == Words{"old: CUDA_VISIBLE_DEVICES=0,1 ./a/bin/llama-server" + coder,
                                   "new: CUDA_VISIBLE_DEVICES=0,1 './b é/bin/llama-server'" + coder,
                                   "old: ./tools/numactl -N 0 ./a/bin/llama-server -c 4096 -m ./p.gguf",
                                   "new: ./tools/numactl -N 0 './b é/bin/llama-server' -c 4096 -m ./p.gguf",
                                   boxed, "new: './b é/bin/llama-server' -m /x.gguf"});
  REQUIRE(planned.skipped.size() == 2);
  CHECK(planned.skipped[0] == "skipped speech: it runs whisper-server, not llama-server");
  CHECK_HAS(planned.skipped[1], "skipped embed: it serves embeddings or reranking");
}

TEST_CASE_FIXTURE(Desk, "each model of a roster gets the checks of its kind") {
  flags.settings[option::k_llama_swap].values = {save("config.yaml", k_swap)};
  flags.new_texts = {b};
  const auto checks = [&](const char* model) { return plan().checks(model).list; };
  CHECK(checks("embed") == Words{"embeddings", "memory"});
  CHECK(has(checks("pinned"), "quality"));
  CHECK(!has(checks("pinned"), "embeddings"));
  flags.settings[option::k_checks].values = {"speed,embeddings"};
  CHECK(checks("embed") == Words{"embeddings"});
  CHECK(checks("pinned") == Words{"speed"});
  flags.settings[option::k_checks].values = {"embeddings"};
  CHECK(plan().models.size() == 1);
  flags.settings[option::k_only] = {{"embed"}, "--only"};
  flags.settings[option::k_checks].values = {"speed"};
  CHECK_HAS(refusal([&] { plan(); }), "no model is left (skipped embed: ");
}

TEST_CASE_FIXTURE(Desk, "--only picks by name or alias and passes over a broken entry") {
  flags.settings[option::k_llama_swap].values = {save(
      "config.yaml", k_swap + std::string("  loop:\n    macros: {ctx: '${ctx}'}\n    cmd: ${common}\n"))};
  flags.new_texts = {b};
  CHECK_HAS(plan().left_out.back().reason, "config.yaml:24: the macro ${ctx} expands without end");
  flags.settings[option::k_except] = {{"loop,speech,p*"}, "--except"};
  CHECK(mapped(plan().models, &Model::label) == Words{"org/coder:q4", "boxed", "embed"});
  CHECK(plan().left_out.empty());
  flags.settings[option::k_except] = {};
  flags.settings[option::k_only] = {{"coder"}, "--only"};
  CHECK(plan().models.size() == 1);
  flags.settings[option::k_only].values = {"coder,pined"};
  CHECK(refusal([&] { plan(); }) == "--only 'pined' matches no model; did you mean 'pinned'?");
  flags.settings[option::k_only].values = {"speech"};
  CHECK_HAS(refusal([&] { plan(); }), "not llama-server");
}

TEST_CASE_FIXTURE(Desk, "presets become the flags that llama-server would pass") {
  flags.settings[option::k_models_preset].values = {
      save("p.ini",
           "\xEF\xBB\xBFversion = 1\r\n[one]\r\nmodel = /a b.gguf ; why\r\nc = 8\r\n"
           "LLAMA_ARG_BATCH = 64\r\nfa = on\r\nmmap = false\r\nnkvo = 1\r\nmlock = off\r\nload-on-startup = "
           "true\r\n"
           "[*]\r\nc = 4\r\njinja = true\r\n[two]\r\nhf = org/two\r\n[cached]\r\nc = 2\r\n")};
  flags.only_side.text = a;
  CHECK(commands(plan()) == Words{"server: ./a/bin/llama-server --jinja -c 8 --batch-size 64 -fa on "
                                  "--no-mmap -m '/a b.gguf' --no-kv-offload",
                                  "server: ./a/bin/llama-server -c 4 --jinja -hf org/two"});
  CHECK_HAS(plan().skipped.at(0), "skipped cached: it names no model file");
  save("p.ini", "[one]\n--ctx-size 4\n");
  CHECK_HAS(refusal([&] { plan(); }), "p.ini:2: this is neither");
}

TEST_CASE_FIXTURE(Desk, "a wrapped command is not rewritten and gets flags at its end") {
  const Plan planned = plan(R"(
args: -ot 'a|b=CPU'
models: [/models/m 1.gguf]
sides:
  box: docker run --rm -m 4g -p ${PORT}:8080 img --host 0.0.0.0 -m /in/${MODEL_FILE}
  far:
    command: ssh -p 22 me@far 'cd x && ./llama-server --port $PORT --api-key "sk-far-away"'
    stop: ssh far pkill -f $PORT
  job: {command: srun llama-server, url: "http://node:1"}
)");
  CHECK(commands(planned)[0] ==
        "box: ./tools/docker run --rm -m 4g -p 1:8080 img --host 0.0.0.0 -m '/in/m 1.gguf' -ot 'a|b=CPU'");
  const Command far = launch_command(planned.sides[1].command, planned.models[0].path, "7", outer);
  CHECK(
      join(far.args, " ") ==
      R"(-p 22 me@far cd x && ./llama-server --port 7 --api-key "sk-far-away" -ot 'a|b=CPU' -m '/models/m 1.gguf')");
  CHECK(far.address == "http://far:7");
  CHECK(far.stop.back() == "7");
  CHECK(planned.sides[1].api_key == "sk-far-away");
  CHECK_FALSE(contains(lines(planned), "sk-far"));
  CHECK(planned.sides[2].command.address == "http://node:1");
}

TEST_CASE_FIXTURE(Desk, "a wrapped server that could not be found or stopped is refused") {
  const auto with = [&](const std::string& side) {
    return problem("models: [/m.gguf]\nsides:\n  s:\n    " + side);
  };
  CHECK_HAS(with("command: docker run img"), "write ${PORT}");
  CHECK_HAS(with("command: docker run -d -p ${PORT}:80 img"), "remove -d");
  CHECK_HAS(with("command: ssh far llama-server --port ${PORT}"), "give a stop command");
  CHECK_HAS(with("command: sudo docker run -p ${PORT}:80 img"), "give a stop command");
  CHECK_HAS(with("command: docker run -p ${PORT}:80 img\n    env: A=1"), "A would not reach the server");
}

TEST_CASE("a refused flag is answered with its other spellings") {
  CHECK_HAS(spelling_advice("error: unknown argument: --spec-draft-n-max", "s --spec-draft-n-max 3"),
            "ik_llama.cpp: --spec-type TYPE:n_max=N");
  CHECK_HAS(spelling_advice(R"(error while handling argument "--spec-type": unknown speculative type: mtp)",
                            "s --spec-type mtp:n_max=1"),
            "llama.cpp: --spec-type draft-mtp");
  CHECK_HAS(spelling_advice("error: invalid argument: on", "s -c 1 -fa on"), "a bare -fa before b6325");
  CHECK(spelling_advice("error: invalid argument: --typo", "s --typo --draft-max 1") == "");
}

TEST_CASE_FIXTURE(Desk, "a probe can add to a roster and name just the new side") {
  save("config.yaml", k_swap);
  CHECK(plan("llama-swap: config.yaml\nsides: {new: b é}").sides.at(0).command.program == a);
  CHECK(problem("llama-swap: config.yaml\nsides: {new: a}\nmodels:\n  pined: {checks: tools}") ==
        "p.yaml:4: the roster has no model 'pined'; did you mean 'pinned'?");
}

TEST_CASE_FIXTURE(Desk, "a wrapper's options keep their secrets and its model must be the run's") {
  const Plan planned = plan(
      "models: [/m.gguf]\nsides:\n  - srun --export=ALL,HF_TOKEN=aaaaaaa,B=1 --env=LLAMA_API_KEY=bbbbbbb "
      "-eX_KEY=cc s --port ${PORT}");
  CHECK_HAS(lines(planned), "'--export=ALL,HF_TOKEN=***,B=***' '--env=LLAMA_API_KEY=***' '-eX_KEY=***'");
  CHECK(planned.sides[0].api_key == "bbbbbbb");
  CHECK_HAS(problem("models: [/m.gguf]\nsides:\n  - docker run -p ${PORT}:80 img -m /in/other.gguf"),
            "make them agree");
}
