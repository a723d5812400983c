#include "base/random.hpp"
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// A run's arguments, and a probe where there is one. KEY is the key, PAD any filler, and SIM a server.
struct Planting {
  Words arguments;
  std::string probe;
};

const std::vector<Planting> k_plantings = {
    {{"--before", "echo PAD 'Authorization: Bearer KEY'"}},
    {{"--before", "echo PAD 'Authorization: token KEY'"}},
    {{"--after", "echo PAD --api-key \\\n  KEY"}},
    {{"--before", "echo PAD MY_TOKEN=KEY; false"}},
    {{"--after", "echo PAD http://me:KEY@box/ >&2; false"}},
    {{"--hook", "echo PAD http://box/?token=KEY; false"}},
    {{"--extra-body", R"({"user": "PAD", "api_key": "KEY"})"}},
    {{"--extra-body", R"({"user": "PAD", "api_key": "KEY")"}},
    {{"--new-args", "--sim-case PAD --api-key KEY"}},
    {{"--new-args", "-t 1 | PAD --api-key KEY"}},
    {{"--new-args", "--hf-token KEY"}},
    {{"--new-env", "HF_TOKEN=KEY"}},
    {{"--new-env", "PAD HF_TOKEN=KEY"}},
    {{"--api-key", "KEY", "--accept", "PAD KEY"}},
    {{"--api-key", "KEY", "--budget", "PAD KEY"}},
    {{"--api-key", "KEY", "--corpus", "PAD KEY"}},
    {{"--api-key", "KEY", "--new", "KEY=SIM"}},
    {{"--api-key", "KEY", "--new", "SIM --sim-fault die --sim-last-words 'error: PAD PAD PAD KEY'"}},
    {{"--new", "http://me:KEY@127.0.0.1:1/PAD"}},
    {{"--new", "PAD/llama-server --api-key=KEY"}},
    {{"--after", "echo PAD https://hooks.example/T1/KEY"}},
    {{"--after", "echo PAD -u me:KEY"}},
    {{"--api-key-file", "KEY"}},
    {{"--new-args", "--api-key-file KEY"}},
    {{"--new-args", "--sim-says http://KEY@box/PAD"}},
    {{"--new-args", R"(--api-key 'a"/KEY' --sim-says 'a\"\/KEY a%22%2FKEY')"}},
    {{"--new-env", "LLAMA_ARG_X=http://box/PAD?a=1&sig=KEY"}},
    {{"--new-stop", "stop --password KEY"}},
    {{}, "before: echo PAD --api-key KEY"},
    {{}, "after: echo PAD ${PLANTED_KEY}"},
    {{}, "extra-body: {user: PAD, token: KEY}"},
    {{}, "margin: PAD --api-key KEY"},
    {{}, "api-key: KEY\nPAD KEY: 1"},
    {{"--dry-run", "--before", "curl -H 'X-Api-Key: KEY' PAD"}},
};

}  // namespace

TEST_CASE("a key that is planted in any input is in no file and no output, not even in part") {
  Random random(14);
  for (const Planting& planting : k_plantings) {
    for (int draw = 0; draw < 3; ++draw) {
      Workspace workspace;
      const std::string key = fmt::format("zq{:016x}{:016x}", random.next(), random.next());
      // Messages are cut at various lengths, and the cut should fall inside the key.
      const std::string pad(1 + random.below(draw == 0 ? 12 : 100), 'p');
      const auto filled = [&](const std::string& text) {
        return replace_all(
            replace_all(replace_all(replace_all(text, "_KEY", "_K3Y"), "KEY", key), "_K3Y", "_KEY"), "PAD",
            pad);
      };
      if (contains(planting.probe, "PLANTED")) workspace.env["PLANTED_KEY"] = key;
      Words words = workspace.compare(workspace.sim(), workspace.sim()) + Words{"--brackets", "1"};
      words[0] = "probe.yaml";
      write_file(workspace.path(words[0]), "format: 1\n" + filled(planting.probe));
      for (const auto& word : planting.arguments)
        words.push_back(replace_all(filled(word), "SIM", BRACKET_SIM));
      const ToolRun outcome = workspace.run(Words{"run"} + words);
      const std::string files =
          fs::exists(workspace.path("run")) ? workspace.stored() + workspace.shell("find run").out : "";
      const std::string all = outcome.out + outcome.err + files;
      const auto at = all.find(key.substr(0, 6));
      CHECK_MESSAGE(at == std::string::npos, join(planting.arguments, " "), planting.probe, ": ",
                    all.substr(std::min(at, all.size()), 160));
      CHECK_FALSE(trim(outcome.out + outcome.err).empty());
    }
  }
}

TEST_CASE_FIXTURE(Workspace, "resume asks again for what held a key, and a key may be a part of a path") {
  fs::create_directory(path("open-sesame"));
  fs::copy_file(BRACKET_SIM, path("open-sesame/llama-server"));
  const std::string side = path("open-sesame/llama-server") + " --api-key open-sesame";
  const Words after = {"--after", "echo MY_TOKEN=sk-in-a-hook >>notes"};
  const Words body = {"--extra-body", R"({"api_key": "sk-in-a-body"})"};
  CHECK(run(compare(side, side) + after + body).code == 0);
  const std::string whole = read("run/records.jsonl");
  write_file(path("run/records.jsonl"), whole.substr(0, whole.rfind(R"({"type":"sample")")));

  const Words resume = {"resume", "run"};
  CHECK_HAS(run(resume + after).err, "the key in --extra-body was not stored");
  CHECK_HAS(run(resume + body).err, "the key in --after was not stored");
  CHECK(run(resume + after + body).code == 0);
  CHECK(read("notes") == "MY_TOKEN=sk-in-a-hook\nMY_TOKEN=sk-in-a-hook\n");
}
