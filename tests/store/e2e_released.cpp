// What version 0.3 left unfinished in /srv, taken up by this one.
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

const fs::path k_released = fs::path(BRACKET_TEST_DATA) / "released-0.3";

struct Upgraded : Workspace {
  // Nothing is resumed on other hardware, or with another server or model. So the copy gets today's.
  Upgraded() {
    fs::create_directory(path("bin"));
    fs::copy_file(BRACKET_SIM, path("bin/sim-server"));
    fs::copy_file(model(), path("a.gguf"));
    fs::copy(k_released, path("out"), fs::copy_options::recursive);
    REQUIRE(run({"check", "--server", "bin/sim-server", "-m", "a.gguf", "--checks", "speed", "-p", "64", "-n",
                 "24", "--out", "now"})
                .code == 0);
    const Json now = Json::parse(read("now/manifest.json"));
    const Json then = Json::parse(read("out/interrupted/manifest.json"));
    for (const auto& entry : fs::recursive_directory_iterator(path("out"))) {
      if (!entry.is_regular_file()) continue;
      std::string text =
          replace_all(read_file(entry, 1U << 20U).value(), "/srv", fs::canonical(path("")).string());
      for (const char* hash :
           {"/origin/files/0/content", "/origin/files/1/content", "/services/0/build/id"}) {
        const Json::json_pointer place(hash);
        text = replace_all(text, then.at(place).get<std::string>(), now.at(place).get<std::string>());
      }
      if (auto json = parse_json(text); json && json->contains("host")) {
        (*json)["host"] = now.at("host");
        text = to_text(*json);
      }
      write_file(entry, text);
    }
  }
};

}  // namespace

TEST_CASE_FIXTURE(Upgraded, "a run that 0.3 left unfinished is resumed, and keeps its first bracket") {
  const std::string before = read("out/interrupted/records.jsonl");
  const ToolRun outcome = run({"resume", "out/interrupted", "-o", "json"});
  REQUIRE_MESSAGE(outcome.code == 1, outcome.out, outcome.err);
  CHECK(outcome.findings("interrupted") == "");
  CHECK(outcome.cell("decode").at("verdict") == "slower");
  CHECK(outcome.cell("decode").at("brackets") == 2);
  CHECK(read("out/interrupted/records.jsonl").starts_with(before));
}

TEST_CASE_FIXTURE(Upgraded, "a search that 0.3 left unfinished is resumed, and knows its crash again") {
  for (int build = 0; build < 5; ++build)
    write_script(path(fmt::format("b{}/llama-server", build)),
                 fmt::format("exec {} {} \"$@\"", shell_quote(path("bin/sim-server")),
                             build < 2 ? "" : "--sim-fault die"));
  const ToolRun outcome = run({"resume", "out/search", "-o", "json"});
  REQUIRE_MESSAGE(outcome.code == 0, outcome.out, outcome.err);
  CHECK(outcome.json().at("last_good") == "b1");
  CHECK(outcome.json().at("first_bad") == "b2");
}

TEST_CASE_FIXTURE(Workspace, "a recording of 0.3 is replayed whole") {
  const ToolRun outcome = run({"check", "--server", sim(), "-m", model(), "--checks", "session", "--session",
                               k_released / "talk.jsonl", "-o", "json", "--out", "run"});
  REQUIRE_MESSAGE(outcome.code == 0, outcome.out, outcome.err);
  CHECK(tries("session").at(0).at("values").at("turns").size() == 2);
}
