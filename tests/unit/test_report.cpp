#include <cmath>

#include "analysis/analyze.hpp"
#include "report/formats.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

Report report_with_decode(double factor) {
  return analyze(simulate({simple_plan(1), [&](const SimulatedRequest& request) {
                             return LogRates{0, request.is_new ? std::log(factor) : 0};
                           }}));
}

}  // namespace

TEST_CASE("the first line says whether to switch") {
  CHECK(render_text(report_with_decode(0.75), {})
            .starts_with("REGRESSION, do not switch: decode at pp1024+tg256 is 25.0% slower\n"));
  CHECK(render_text(report_with_decode(1.1), {})
            .starts_with("PASS, switch: decode at pp1024+tg256 is 10.0% faster"));
  CHECK(render_text(report_with_decode(1), {}).starts_with("PASS, safe to switch: nothing is newly broken"));
}

TEST_CASE("a row has both rates and the change and the drift and the verdict") {
  CHECK_HAS(render_markdown(report_with_decode(0.75)),
            "| decode t/s | 50.0 | 37.5 | -25.0% | -25.0% to -25.0% | 0.0% | beyond drift | **slower** |");
  CHECK_HAS(render_text(report_with_decode(0.75), {}),
            "decode t/s     50.0    37.5  -25.0%  -25.0% to -25.0%   0.0%  beyond drift  slower\n");
}

TEST_CASE("text from servers and users stays text") {
  Report report = report_with_decode(1);
  const std::string hostile = "\x1b[2J<script>[a](b)|*x*";
  report.speed[0].model = hostile;
  report.findings = {{Severity::error, "code", hostile + "\n```\n" + hostile}};
  CHECK_FALSE(contains(render_text(report, {}), "\x1b"));
  CHECK_FALSE(contains(render_text(report, {.colour = true}), "\x1b[2J"));
  CHECK_HAS(render_text(report, {.colour = true}), "\x1b[1;32mPASS");
  CHECK_HAS(render_markdown(report), R"(### \\x1b\[2J&lt;script&gt;\[a\](b)\|\*x\*)");
  CHECK_HAS(render_markdown(report), "  ````\n  ```\n");
}

TEST_CASE("the table fits a terminal of 80 columns") {
  for (const auto& line : split(render_text(report_with_decode(0.75), {.width = 80}), '\n'))
    CHECK_MESSAGE(line.size() <= 80, line);
}
