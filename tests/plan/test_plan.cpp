#include "checks/all_checks.hpp"
#include "harness/prompt_settings.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/server/invocation.hpp"
#include "plan/options.hpp"
#include "plan/run_options.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Builds {
  TempFolder folder;
  std::string root = folder.path().string();
  std::string server = write_script(folder.path() / "my build/bin/llama-server", "").string();
  std::string quoted = shell_quote(server);
  std::string numactl = write_script(folder.path() / "tools/numactl", "").string();
  Environment outer = {{"HOME", root}, {"PATH", root + "/tools"}};

  Side side(std::string text) const {
    const std::string label = take_label(text);
    return make_side({.flag = "--old", .default_label = label.empty() ? "old" : label, .text = text}, outer);
  }

  RunOptions options(const std::string& old_side, const std::string& new_side) const {
    return {.sides = {{"--old", "old", old_side}, {"--new", "new", new_side}},
            .models = {{root + "/m.gguf"}}};
  }
};

}  // namespace

TEST_CASE_FIXTURE(Builds, "a side is a binary or a folder or a command or a URL") {
  for (const auto& text : {server, root + "/my build", root + "/my build/bin/", quoted}) {
    CHECK(side(text).command.program == server);
    CHECK(side(text).command.prefers_own_libraries);
  }
  CHECK_FALSE(side(quoted + " -c 1").command.prefers_own_libraries);
  CHECK(side("b9222-cuda=" + server).label == "b9222-cuda");
  CHECK(side("VAR=x " + quoted).label == "old");
  CHECK(to_string(*side("far=HTTPS://Host/llm/v1/").url) == "https://host:443/llm");
  CHECK(to_string(*side("http://[::1]:8080/v1/chat/completions").url) == "http://[::1]:8080");
}

TEST_CASE_FIXTURE(Builds, "a launch keeps the user's flags in order and replaces only the address") {
  outer["LLAMA_ARG_PORT"] = "9";
  outer["LLAMA_ARG_SPEC_TYPE"] = "draft-mtp";
  const Side pasted = side("env GGML_A=0 numactl --interleave=all " + quoted +
                           " -m /m.gguf -ot a=CPU --host 0.0.0.0 -ot b=CPU --port=80 > log 2>&1 &");
  const Command launch = launch_command(pasted.command, pasted.own_model, "5000", outer);
  CHECK(command_line(launch) == "GGML_A=0 " + numactl + " --interleave=all " + quoted +
                                    " -ot a=CPU -ot b=CPU -m /m.gguf --host 127.0.0.1 --port 5000");
  CHECK_FALSE(invocation_of(launch, outer).env.contains("LLAMA_ARG_PORT"));
  CHECK_HAS(join(pasted.notes, "\n"), "replaced --host 0.0.0.0 --port 9 --port 80");
  CHECK_HAS(join(pasted.notes, "\n"), "inherits LLAMA_ARG_SPEC_TYPE=draft-mtp");
}

TEST_CASE_FIXTURE(Builds, "a side's own flags and model win over the shared ones") {
  RunOptions typed = options(quoted + " -t 1 -m own.gguf", server);
  typed.sides[0].shared_args = {"-t", "2"};
  typed.sides[0].args = {"-t 3"};
  typed.sides[0].env = {"GGML_A=1 GGML_B=2", "C=two words"};
  typed.sides[1].model = "/other.gguf";
  const Plan plan = make_plan(all_checks(), typed, outer);
  CHECK(plan.sides[0].command.args == Words{"-t", "1", "-t", "2", "-t", "3"});
  CHECK(plan.sides[0].command.env == Environment{{"GGML_A", "1"}, {"GGML_B", "2"}, {"C", "two words"}});
  CHECK(served_model(plan.sides[0], plan.models[0]) == root + "/m.gguf");
  CHECK(served_model(plan.sides[1], plan.models[0]) == "/other.gguf");
  CHECK_HAS(plan.sides[0].notes.at(0), "replaced its own -m own.gguf");
}

TEST_CASE_FIXTURE(Builds, "keys are found in every place and shown in none") {
  write_file(root + "/keys", "\xEF\xBB\xBF# ours\r\nfrom-the-file\r\n");
  CHECK(side(quoted + " --api_key first,second").api_key == "first");
  CHECK(side("LLAMA_API_KEY=from-env " + quoted).api_key == "from-env");
  CHECK(side(quoted + " --api-key-file " + root + "/keys").api_key == "from-the-file");
  const Side keyed = side("HF_TOKEN=hf_secret " + quoted + " --api-key abc --api-key=longer-key");
  CHECK(command_line(keyed.command) == "HF_TOKEN='***' " + quoted + " --api-key '***' '--api-key=***'");
  note_secrets_of({keyed}, outer);
  CHECK(masked("abc longer-key hf_secret") == "abc *** ***");
}

TEST_CASE_FIXTURE(Builds, "models get unique labels and their own share of the budget") {
  RunOptions typed = options(server, server);
  typed.models = {{"/a/m.gguf"}, {"/b/m.gguf"}, {"/c/m.gguf"}};
  const Plan plan = make_plan(all_checks(), typed, outer);
  CHECK(plan.models[2].label == "m.gguf (3)");
  CHECK(plan.budget_s == 3600);
  CHECK(plan.models[0].checks.settings.get<PromptSettings>().prompt_tokens == std::vector{1024, 32768});
}

TEST_CASE_FIXTURE(Builds, "URLs on two hosts are interleaved unless told otherwise") {
  CHECK(make_plan(all_checks(), options("http://a:1", "http://b:1"), outer).interleave);
  CHECK_FALSE(make_plan(all_checks(), options("http://localhost:1", "http://127.0.0.1:2"), outer).interleave);
  CHECK_FALSE(make_plan(all_checks(), options("http://a:1", server), outer).interleave);
  RunOptions typed = options("http://a:1", "http://b:1");
  typed.flags[option::k_interleave].values = {"false"};
  CHECK_FALSE(make_plan(all_checks(), typed, outer).interleave);
}

TEST_CASE_FIXTURE(Builds, "a wrong side is refused with its flag and the fix") {
  CHECK_HAS(refusal([&] { side("/no/such/build"); }), "--old: '/no/such/build' does not exist; give");
  CHECK_HAS(refusal([&] { side(root + "/tools"); }), "holds no llama-server");
  CHECK_HAS(refusal([&] { side("localhost:8080"); }), "write http://localhost:8080");
  CHECK_HAS(refusal([&] { side(""); }), "names no server");
  CHECK_HAS(refusal([&] { side("http://host:99999"); }), "1 to 65535");
  CHECK_FALSE(contains(refusal([&] { side("http://me:hunter2@host"); }), "hunter2"));
  RunOptions twins = options(server, server);
  twins.sides[1].default_label = "old";
  CHECK_HAS(refusal([&] { make_plan(all_checks(), twins, outer); }), "two sides are labelled 'old'");
}

TEST_CASE_FIXTURE(Builds, "a command inside sh -c is unwrapped so that its key and port are seen") {
  const Side wrapped =
      side("GGML_A=1 bash -lc " + shell_quote("GGML_B=2 " + quoted + " --api-key sk-secret --port 80"));
  CHECK(wrapped.api_key == "sk-secret");
  CHECK(command_line(wrapped.command) == "GGML_A=1 GGML_B=2 " + quoted + " --api-key '***'");
}

TEST_CASE_FIXTURE(Builds, "a last flag cannot swallow what a launch adds") {
  CHECK(launch_command(side(quoted + " -n -1 -fa").command, "m", "1", outer).args ==
        Words{"-n", "-1", "-m", "m", "--host", "127.0.0.1", "--port", "1", "-fa"});
  CHECK(launch_command(side(quoted + " -n -1").command, "m", "1", outer).args.at(1) == "-1");
  CHECK_HAS(refusal([&] { side(quoted + " \u2013ngl 99"); }), "typographic");
}

TEST_CASE_FIXTURE(Builds, "each URL can have its own key") {
  RunOptions typed = options("http://a:1", "http://b:1");
  typed.flags[option::k_api_key].values = {"shared-key"};
  typed.sides[1].api_key = "new-only-key";
  CHECK(mapped(make_plan(all_checks(), typed, outer).sides, &Side::api_key) ==
        Words{"shared-key", "new-only-key"});
  CHECK(masked("shared-key new-only-key") == "*** ***");
}

TEST_CASE("a variable in lower case is no label") {
  for (std::string text : {"no_proxy=localhost llama-server", "http_proxy=http://p:3128 llama-server -c 1",
                           "vblank_mode=0 ./llama-server"})
    CHECK(take_label(text) == "");
  for (std::string text : {"a=llama-server -c 1", "a=env GGML_B=1 llama-server", "a=GGML_B=1 llama-server",
                           "a=cd x && ./s", "a=http://box"})
    CHECK(take_label(text) == "a");
}

TEST_CASE_FIXTURE(Builds, "a size with a comma in it is two sizes, and a warning") {
  RunOptions typed = options("http://a:1", "http://b:1");
  typed.flags[option::k_prompt_tokens] = {{"32,768"}, "-p"};
  CHECK(make_plan(all_checks(), typed, outer).warnings ==
        Words{"-p 32,768 is two sizes, 32 and 768; for one, write 32768"});
  typed.flags[option::k_prompt_tokens] = {{"128,256,512"}, "-p"};
  CHECK(make_plan(all_checks(), typed, outer).warnings.empty());
}
