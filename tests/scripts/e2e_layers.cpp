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
      {"util/a.cpp", R"("model/plan.hpp")", "model/ lies above util/"},
      {"util/b.hpp", "<model/plan.hpp>", "model/ lies above util/"},
      {"util/c.cpp", R"("../model/plan.hpp")", "model/ lies above util/"},
      {"verdict/a.cpp", R"("checks/load/load.hpp")", "nothing outside checks/ knows a check"},
      {"run/a.cpp", R"("checks/all_checks.hpp")", "nothing outside checks/ knows a check"},
      {"checks/cache/a.cpp", R"("checks/load/load.hpp")", "checks do not include one another"},
      {"checks/cache/b.cpp", R"("client/api.hpp")", "requests take one path"}};
  for (const auto& [file, include, complaint] : slips)
    write_file(path("src/" + file), fmt::format("// A slip.\n#include {}\n", include));
  write_file(path("src/stray.cpp"), "");

  const ToolRun refused = shell(layers);
  CHECK(refused.code == 1);
  for (const auto& [file, include, complaint] : slips) {
    CHECK_HAS(refused.err, fmt::format("src/{}:2: includes {}, but {}", file,
                                       include.substr(1, include.size() - 2), complaint));
  }
  CHECK_HAS(refused.err, "stray.cpp is no layer");
  CHECK(split(trim(refused.err), '\n').size() == slips.size() + 1);
}
