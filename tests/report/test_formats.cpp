#include <cmath>

#include "base/json.hpp"
#include "checks/all_checks.hpp"
#include "report/analyze.hpp"
#include "report/formats.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

Report report_with_decode(double factor) {
  return analyze(all_checks(), simulate({simple_plan(1), [&](const SimulatedRequest& request) {
                                           return LogRates{0, request.is_new ? std::log(factor) : 0};
                                         }}));
}

}  // namespace

TEST_CASE("the first line says whether to switch") {
  CHECK(render_text(report_with_decode(0.75), {})
            .starts_with("REGRESSION, do not switch: new is 25.0% slower in decode at pp1024+tg256\n"));
  CHECK(render_text(report_with_decode(1.1), {})
            .starts_with("PASS, switch: new works; decode at pp1024+tg256 is 10.0% faster"));
  CHECK(render_text(report_with_decode(1), {})
            .starts_with("PASS, safe to switch: new works, and is no slower"));
}

TEST_CASE("noise leaves only speed open on the card, in every format") {
  Plan plan = simple_plan(1);
  plan.brackets = 2;
  const Report report =
      analyze(all_checks(), simulate({plan, [](const SimulatedRequest& request) {
                                        return LogRates{0, request.arm % 3 == 0 ? 0.04 : -0.02};
                                      }}));
  REQUIRE(report.verdict == Verdict::inconclusive);
  CHECK(report.headline.starts_with("new works, and may be up to "));
  const Json card = Json::parse(render_json(report)).at("card");
  CHECK(card.at("works").at("answer") == "yes");
  CHECK(card.at("quality").at("answer") == "not tested");
  CHECK(card.at("speed").at("answer") == "unknown");
  CHECK_HAS(render_text(report, {}), "\nspeed       unknown     decode at pp1024+tg256 ");
  CHECK_HAS(render_markdown(report), "| speed | unknown | decode");
  CHECK_HAS(render_html(report), R"(<dt>speed</dt><dd><b class="unsure">unknown</b>)");
}

TEST_CASE("a build is called by its label, its number, its commit or its folder") {
  const auto names = [](const std::function<void(Run&)>& edit) {
    Run run = simulate({simple_plan(1), [](const SimulatedRequest& /*request*/) { return LogRates(); }});
    run.manifest.plan.sides[0].command.program = "/home/a/llama-b8646/build/bin/llama-server";
    run.manifest.plan.sides[1].command.program = "/home/a/master/build/bin/llama-server";
    edit(run);
    return join(mapped(analyze(all_checks(), run).sides, &SideResult::name), " ");
  };
  CHECK(names([](Run& /*run*/) {}) == "llama-b8646 master");
  CHECK(names([](Run& run) { run.manifest.servers[0].build.version = "b1-2143fe1"; }) ==
        "llama-b8646 master");
  CHECK(names([](Run& run) { run.manifest.servers[1].build.version = "b9222-3c585b3"; }) ==
        "llama-b8646 b9222");
  CHECK(names([](Run& run) { run.manifest.plan.sides[1].commit = "566059a26b0ce8"; }) ==
        "llama-b8646 566059a26");
  CHECK(names([](Run& run) {
          for (ServerInfo& it : run.manifest.servers) it.build.version = "b9222-3c585b3";
        }) == "old new");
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
  report.cells[0].model = hostile;
  report.findings = {{Severity::error, FindingCode::disturbed, hostile + "\n```\n" + hostile}};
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

TEST_CASE("no format lets a label, a path or a model's words become more than text") {
  const std::string hostile =
      "=cmd|'\"><script>x</script>&\x1b[2J\n\xFF\xEF\xBF\xBF;@SUM(1),\\ @someone https://a.example";
  Plan plan = simple_plan(2);
  plan.sides[1].label = plan.models[0].label = hostile;
  Report report =
      analyze(all_checks(), simulate({plan, [](const SimulatedRequest& /*request*/) { return LogRates(); }}));
  report.reason = report.folder = report.host.cpu = report.sides[1].command = hostile;
  report.findings = {{Severity::error, FindingCode::disturbed, hostile}};
  report.cases = {
      {hostile, hostile, "tools", hostile, Change::regressed, hostile, hostile, true,
       CaseFailure{hostile, {}, {}, hostile, hostile, hostile, hostile, hostile, hostile, hostile}}};
  for (const auto& out : {render_html(report), render_junit(report), render_csv(report),
                          render_prometheus(report), render_markdown(report)})
    CHECK((is_utf8(out) && !contains(out, "\x1b")));
  for (const auto& out : {render_html(report), render_junit(report)}) {
    CHECK_FALSE((contains(out, "<script") || contains(out, "cmd|'") || contains(out, "\xEF\xBF\xBF")));
    CHECK_HAS(out, "&lt;script&gt;");
  }
  const std::string csv = render_csv(report);
  CHECK_FALSE((contains(csv, ",=") || contains(csv, "\"=") || contains(csv, ";@")));
  CHECK_HAS(csv, R"(,"'=cmd|'""><script>)");
  CHECK_HAS(render_prometheus(report), R"(side="=cmd|'\"><script>x</script>&\\x1b[2J)");
  CHECK_HAS(split(render_markdown(report), '\n').at(2), R"(@&#8203;someone https\://a.example)");
}

TEST_CASE("CSV, JUnit and Prometheus text carry the cells and the verdict") {
  const Report report = report_with_decode(0.75);
  CHECK_HAS(render_csv(report), "cell,speed,m,new,pp1024+tg256,decode,tokens/s,50,37.5,-25,");
  CHECK_HAS(render_junit(report),
            R"(name="decode at pp1024+tg256"><failure message="slower: 50.0 to 37.5 tokens/s, -25.0%)");
  CHECK_HAS(render_junit(report_with_decode(1)),
            R"(<testsuites name="llama-bracket" tests="3" failures="0" errors="0")");
  const std::string prom = render_prometheus(report);
  CHECK_HAS(prom, "llama_bracket_exit_code 1\n");
  CHECK_HAS(
      prom,
      R"(llama_bracket_change_ratio{model="m",workload="pp1024+tg256",metric="decode",side="new"} -0.25)");
  CHECK_HAS(
      prom,
      R"(llama_bracket_cell_seconds{model="m",workload="pp1024+tg256",metric="ttft",side="old"} 1.024)");
}
