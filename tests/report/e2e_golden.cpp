#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

const fs::path k_golden = fs::path(BRACKET_TEST_DATA) / "golden";

// With BRACKET_UPDATE_GOLDEN set, it rewrites the file in place of comparing.
void check_golden(const Workspace& workspace, const fs::path& input, const Words& options,
                  const fs::path& golden) {
  const ToolRun outcome = workspace.run(Words{"report", input} + options);
  const std::string text = replace_all(outcome.out, fs::canonical(input).string(), "RUN");
  if (!variable(current_environment(), "BRACKET_UPDATE_GOLDEN").empty()) {
    fs::create_directories(golden.parent_path());
    write_file(golden, text);
  }
  REQUIRE_MESSAGE(!text.empty(), outcome.err);
  if (golden.extension() == ".text" && !text.starts_with("LOG"))
    CHECK(split(split(text, '\n')[0], ' ').size() <= 20);
  write_file(workspace.path("received"), text);
  const ToolRun diff = workspace.shell(fmt::format("diff {} received", shell_quote(golden.string())));
  CHECK_MESSAGE(diff.code == 0, golden.string(), "\n", shorten(diff.out + diff.err, 3000),
                "\nIf that is meant, run this test again with BRACKET_UPDATE_GOLDEN=1");
}

void check_every_format(const fs::path& input, const fs::path& golden) {
  const Workspace workspace;
  for (const std::string format : {"text", "md", "json", "csv", "html", "junit", "prom"})
    check_golden(workspace, input, {"-o", format}, golden / ("report." + format));
  check_golden(workspace, input, {"-v"}, golden / "report.verbose");
}

}  // namespace

TEST_CASE("stored runs give their golden reports in every format") {
  for (const char* run : {"every-check", "one-side", "open-loop", "closed-loop", "sweep", "roster",
                          "real-builds", "resumed", "computing"})
    check_every_format(k_golden / run, k_golden / run);
  for (const char* run : {"run-format-1", "run-format-1-resumed"})
    check_every_format(k_golden.parent_path() / run, k_golden / run);
}

TEST_CASE("runs and a search that went wrong under 0.3 give their golden reports") {
  const Workspace workspace;
  for (const char* run : {"out-of-memory", "port-taken", "interrupted", "search"}) {
    for (const std::string format : {"text", "json"})
      check_golden(workspace, k_golden.parent_path() / "released-0.3" / run, {"-o", format},
                   k_golden / run / ("report." + format));
  }
}

TEST_CASE("a server's log gives its golden reports in every format") {
  check_every_format(k_golden.parent_path() / "captures/b9222/mtp-ring-server.log", k_golden / "log");
}
