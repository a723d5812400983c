#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("memory is shown always and gated only by a limit") {
  const ToolRun shown = compare_sims("", "--sim-leak 4", "--checks memory --memory-growth 10");
  CHECK(shown.code == 0);
  const Json report = shown.json();
  CHECK(report.at("memory")[1].at("ram_growth_mib") > 35);
  CHECK(report.at("memory")[1].at("peak_ram_mib") > 40);
  CHECK(report.at("memory")[0].at("ram_growth_mib") < 20);
  detail(compare_sims("", "--sim-leak 4", "--checks memory --memory-growth 10 --max-growth 30M"), "memory",
         "growth", "fail");
  CHECK(compare_sims("", "", "--checks memory --max-vram 1G").code == 3);
}
