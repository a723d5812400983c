#include "base/yaml.hpp"
#include "harness/prompt_settings.hpp"
#include "llama/requests/shipped.hpp"
#include "plan/options.hpp"
#include "support/probes.hpp"
#include "support/property.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

constexpr const char* k_roster = R"(seed: 1
args: -ngl 99
sides:
  old: a
  new:
    command: ~/b é/bin
    args: -fa on
    env: {GGML_A: 1}
checks: [tools]
models:
  big:
    path: ${MODELS}/big.gguf
    args: -c 010 -md draft.gguf
    checks: {tools: , speed: {n-prompt: [1k, 2k], repetitions: 5}}
    sides:
      new: -ub 2048
  small: sub/../small.gguf
)";

}  // namespace

TEST_CASE_FIXTURE(Desk, "a probe layers flags from the file and the model and the side") {
  const Plan planned = plan(k_roster);
  CHECK(lines(planned) ==
        "old: ./a/bin/llama-server -ngl 99 -c 010 -md ./draft.gguf -m '/my models/big.gguf'\n"
        "new: GGML_A=1 './b é/bin/llama-server' -ngl 99 -c 010 -md ./draft.gguf -fa on -ub 2048 -m '/my "
        "models/big.gguf'\n"
        "old: ./a/bin/llama-server -ngl 99 -m ./small.gguf\n"
        "new: GGML_A=1 './b é/bin/llama-server' -ngl 99 -fa on -m ./small.gguf\n");
  CHECK(planned.checks("big").list == Words{"tools", "speed"});
  CHECK(planned.checks("big").settings.get<PromptSettings>().prompt_tokens == std::vector{1024, 2048});
  CHECK(planned.checks("small").list == Words{"tools"});
}

TEST_CASE_FIXTURE(Desk, "a probe as people save it gives the same plan") {
  const std::string clean = all_checks().codec().encode_manifest({.plan = plan(k_roster)});
  const auto with = [](const char* from, const char* to) { return replace_all(k_roster, from, to); };
  for (const std::string& saved :
       {with("\n", "\r\n"), "\xEF\xBB\xBF" + std::string(k_roster), with("\n", "   # note\n\n"),
        "---\n" + std::string(k_roster) + "...\n", std::string(trim(k_roster)), with("-fa on", "[-fa, on]"),
        with("-fa on", "\n      - -fa on"), with("-fa on", "|\n      # why\n      -fa \\\n        on"),
        with("-fa on", ">-\n      -fa\n      on"), with("{GGML_A: 1}", "GGML_A=1"),
        with("{GGML_A: 1}", "[GGML_A=1]"), with("~/b é/bin", "${HOME}/b é"),
        with("checks: [tools]", "checks: tools"), with("[1k, 2k]", "'1k,2k'"),
        "x-base: &base {args: -fa on, env: {GGML_A: 2}}\n" + with("args: -fa on", "<<: *base")}) {
    CAPTURE(saved);
    CHECK(all_checks().codec().encode_manifest({.plan = plan(saved)}) == clean);
  }
}

TEST_CASE_FIXTURE(Desk, "flags override a probe and its models") {
  flags.new_texts = {a};
  flags.settings[option::k_repetitions].values = {"7"};
  flags.settings[option::k_only].values = {"b*"};
  flags.server_flags = {"-fa", "off"};
  const Plan planned = plan(k_roster);
  REQUIRE(planned.models.size() == 1);
  CHECK(planned.checks("big").settings.get<PromptSettings>().repetitions == 7);
  CHECK_HAS(commands(planned)[1],
            "new: GGML_A=1 ./a/bin/llama-server -ngl 99 -c 010 -md ./draft.gguf -fa on -ub 2048 -fa off");
  CHECK_HAS(planned.sides[1].notes.at(0), "its own -fa is given again after --");
  flags = {.new_texts = {"mine=" + a}};
  CHECK(commands(plan(k_roster))[3] == "mine: ./a/bin/llama-server -ngl 99 -m ./small.gguf");
  CHECK(plan(k_roster).skipped == Words{"the command line's sides replace the probe's new"});
  flags = {.models = {"/x.gguf", "big"}};
  CHECK(commands(plan(k_roster))[0] == "old: ./a/bin/llama-server -ngl 99 -m /x.gguf");
  CHECK_HAS(commands(plan(k_roster))[2], "-c 010");
}

TEST_CASE_FIXTURE(Desk, "a slip in a probe is refused with its line and the nearest key") {
  const auto with = [&](const char* from, const char* to) {
    return problem(replace_all(k_roster, from, to));
  };
  CHECK(with("seed", "sead") == "p.yaml:1: the key 'sead' is not known here; did you mean 'seed'?");
  CHECK(with("command", "comand") == "p.yaml:6: the key 'comand' is not known here; did you mean 'command'?");
  CHECK(with("n-prompt", "n_prompt") ==
        "p.yaml:14: the key 'n_prompt' is not known here; did you mean 'n-prompt'?");
  CHECK(with("new: -ub", "nwe: -ub") == "p.yaml:16: no side is named 'nwe'; did you mean 'new'?");
  CHECK_HAS(with("repetitions: 5", "repetitions: many"), "p.yaml:14: repetitions 'many'");
  CHECK_HAS(with("MODELS", "MODEL_PATH"), "p.yaml:12: $MODEL_PATH is not set");
  CHECK_HAS(with("small:", "big:"), "p.yaml:17: the key 'big' is given twice");
  CHECK_HAS(with("  old", "\told"), "indent with spaces");
  CHECK_HAS(with("-ngl 99", "\"-ngl 99"), "never closed");
  CHECK_HAS(with("old: a", "old: c"), "p.yaml:4: side old");
  CHECK_HAS(with("checks: [tools]", "---\nchecks: [tools]"), "a second document");
  CHECK_HAS(with("seed: 1", "format: 2"), "format 1");
  CHECK_HAS(problem("# nothing\n"), "is empty");
}

TEST_CASE_FIXTURE(Desk, "a probe past a limit is refused") {
  std::string bomb = "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i)
    bomb += fmt::format("x-{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  CHECK_HAS(problem(bomb), "over 100000 values");
  CHECK_HAS(problem("a: &a [*a]"), "inside its own anchor");
  CHECK_HAS(problem("a: " + std::string(40, '[') + std::string(40, ']')), "nested more than 32");
  CHECK_HAS(problem(std::string(k_largest_yaml + 1, '#')), "over the limit of 1024 KiB");
  std::string wide = "sides: [a]\nmatrix:\n";
  for (int i = 0; i < 70; ++i) wide += fmt::format("  g{}: [-a, -b]\n", i);
  CHECK_HAS(problem(wide), "combinations, and the limit is 1024");
}

TEST_CASE_FIXTURE(Desk, "a matrix multiplies builds by flags by prefixes") {
  const Plan planned = plan(R"(
matrix:
  builds: {x: a, y: b é}
  threads: [-t 4, -t 8]
  prefix: {free: , pinned: numactl -N 0}
models:
  - path: /m.gguf
    sides: {pinned: -c 1}
)");
  CHECK(planned.ranks);
  REQUIRE(planned.sides.size() == 8);
  CHECK(commands(planned)[0] == "x+t-4+free: ./a/bin/llama-server -t 4 -m /m.gguf");
  CHECK(commands(planned)[7] ==
        "y+t-8+pinned: ./tools/numactl -N 0 './b é/bin/llama-server' -t 8 -c 1 -m /m.gguf");
}

TEST_CASE_FIXTURE(Desk, "a matrix names no side after a secret") {
  const Plan planned = plan(R"(
matrix:
  builds: {x: a}
  flags: [-t 1, -t 2 --api-key sk-12345, -t 3 --hf-token=hf_12345]
  env: [GGML_A=1 HF_TOKEN=hf_12345]
models: [/m.gguf]
)");
  CHECK(join(mapped(planned.sides, &Side::label), " ") == "t-1+GGML_A=1 t-2-api-key+GGML_A=1 t-3+GGML_A=1");
  CHECK(mapped(plan("matrix:\n  builds: {x: a}\n  env: [KNOB=left, KNOB=right]\nmodels: [/m.gguf]").sides,
               &Side::label) == Words{"KNOB#1", "KNOB#2"});
}

TEST_CASE_FIXTURE(Desk, "every shipped probe runs with no file to edit") {
  flags = {.old_side = {.text = a}, .new_texts = {b}, .models = {"/m.gguf"}};
  for (const auto& entry : shipped_probes())
    CHECK(plan(load_probe(all_checks(), entry.first, outer)).sides.size() >= 2);
  CHECK(plan(load_probe(all_checks(), "tool-calls", outer)).checks("m.gguf").list ==
        Words{"parser", "tools"});
  flags.new_texts.clear();
  CHECK_HAS(refusal([&] { plan(load_probe(all_checks(), "pre-upgrade", outer)); }), "--new is required");
  CHECK_HAS(refusal([&] { load_probe(all_checks(), "preupgrade", outer); }), "pre-upgrade");
}

TEST_CASE_FIXTURE(Desk, "a written probe plans the same commands") {
  outer["V"] = "1";
  for (const std::string& yaml : {std::string(k_roster), std::string(R"(
models: [/m.gguf]
sides:
  old: {command: "numactl -N 0 a/bin/llama-server -ot 'a|b=CPU'", folder: ., args: '--chat-template-kwargs {"a": "b c"}'}
  'ne: w': {command: "V=1 ssh -tt far 'llama-server --port ${PORT} -a \"x y\"'"}
)")}) {
    const Plan first = plan(replace_all(yaml, "checks: [tools]", ""));
    CHECK(lines(plan(probe_text(all_checks(), first, {first.sides[0].label, first.sides[1].label}))) ==
          lines(first));
  }
}

TEST_CASE("any text survives being written as YAML") {
  check_property([] {
    const auto pieces = *rc::gen::container<Words>(
        rc::gen::element<std::string>("a", "-", ": ", "#", "'", "\"", "\\", "\n", " ", "é", "null", "[", "{",
                                      "*", "&", "~", "\t", "\x1b", "."));
    const std::string text = join(pieces, "");
    RC_ASSERT(parse_yaml("key: " + yaml_scalar(text) + "\n", "f").items.at(0).text == text);
  });
}

TEST_CASE_FIXTURE(Desk, "what would quietly change the experiment is refused") {
  const std::string start = "sides: {s: a}\nmodels: {m: {path: /m.gguf, sides: {s: -c 1}}}\n";
  CHECK_HAS(problem(start + "matrix: {c: [-c 2, -c 3]}"),
            "the matrix varies -c, and p.yaml:2 would override it");
  CHECK_HAS(problem(start + "matrix: {q: [-m x.gguf, -m y.gguf]}"), "the matrix varies -m");
  CHECK_HAS(problem(start + "matrix: {ts: [-ts 3,1, -ts 2,2]}"), "p.yaml:3: '1' is not a flag");
  CHECK_HAS(problem(start + "matrix: {build: [x, y]}"), "groups builds");
  CHECK_HAS(problem(start + "args: [-ts 1,1]"), "a value with a comma needs quotes");
  CHECK_HAS(problem("models: [/m.gguf]\nsides:\n  old: a\n  new:\n"), "p.yaml:4: side new is empty");
  flags.server_flags = {"-t", "1"};
  CHECK_HAS(problem(start + "matrix: {t: [-t 2, -t 3]}"), "the command line would override it");
}

TEST_CASE_FIXTURE(Desk, "the side named old is the baseline wherever it stands") {
  const Plan planned = plan("sides:\n  new: ~/b \u00e9/bin\n  other: a\n  old: a\nmodels: [m.gguf]");
  CHECK(mapped(planned.sides, &Side::label) == Words{"old", "new", "other"});
  CHECK(planned.baseline().command.program == a);
  const Plan inherits = plan("sides:\n  new: a\n  old: {args: -t 1}\nmodels: [m.gguf]");
  CHECK(commands(inherits) ==
        Words{"old: ./a/bin/llama-server -t 1 -m ./m.gguf", "new: ./a/bin/llama-server -m ./m.gguf"});
}

TEST_CASE_FIXTURE(Desk, "too many models are refused with the limit") {
  std::string yaml = "sides: [a]\nmodels:\n";
  for (int i = 0; i < 501; ++i) yaml += fmt::format("- m{}.gguf\n", i);
  CHECK_HAS(problem(yaml), "501 models are over the limit of 500");
}
