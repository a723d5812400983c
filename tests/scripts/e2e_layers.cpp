#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE_FIXTURE(Workspace, "an include that points the wrong way is refused, with its file and line") {
  const std::string layers = fmt::format("{}/scripts/layers.py src", BRACKET_SOURCE);
  REQUIRE(shell(fmt::format("cp -r {}/src .", BRACKET_SOURCE)).code == 0);
  const ToolRun as_it_is = shell(layers);
  CHECK_MESSAGE(as_it_is.code == 0, as_it_is.err);

  struct Slip {
    std::string file;
    std::string include;
    std::string complaint;
  };
  const std::vector<Slip> slips = {
      {"base/a.cpp", R"("data/plan.hpp")", "data/ lies above base/"},
      {"base/b.hpp", "<data/plan.hpp>", "data/ lies above base/"},
      {"base/c.cpp", R"("../data/plan.hpp")", "data/ lies above base/"},
      {"llama/gguf/a.cpp", R"("llama/server/log.hpp")", "llama/server/ lies above llama/gguf/"},
      {"judge/a.cpp", R"("checks/load/load.hpp")", "nothing outside checks/ knows a check"},
      {"engine/a.cpp", R"("checks/all_checks.hpp")", "nothing outside checks/ knows a check"},
      {"checks/cache/a.cpp", R"("checks/load/load.hpp")", "checks do not include one another"},
      {"checks/cache/b.cpp", R"("llama/client/api.hpp")", "requests take one path"},
      {"engine/b.cpp", "<unistd.h>", "only the .cpp files of base/os"},
      {"base/os/a.hpp", "<sys/types.h>", "only the .cpp files of base/os"}};
  for (const auto& [file, include, complaint] : slips)
    write_file(path("src/" + file), fmt::format("// A slip.\n#include {}\n", include));
  write_file(path("src/stray.cpp"), "");

  const ToolRun refused = shell(layers);
  CHECK(refused.code == 1);
  for (const auto& [file, include, complaint] : slips) {
    CHECK_HAS(refused.err, fmt::format("src/{}:2: includes {}, but {}", file,
                                       include.substr(1, include.size() - 2), complaint));
  }
  CHECK_HAS(refused.err, "stray.cpp is in no layer");
  CHECK(split(trim(refused.err), '\n').size() == slips.size() + 1);
}
