#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("the calibration gives its golden tables") {
  const Workspace workspace;
  const ToolRun tables = workspace.shell(fmt::format(
      "for mode in '' --interleave --sweep --tasks; do {} 20 $mode; done", shell_quote(BRACKET_CALIBRATION)));
  CHECK(tables.out == data_file("golden/calibration.md"));
}
