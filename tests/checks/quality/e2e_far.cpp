#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("text is scored behind speed's long prompt, which is not read again") {
  const Workspace workspace;
  const ToolRun outcome = workspace.run({"compare",
                                         "--old",
                                         real_build(9222),
                                         "--new",
                                         real_build(9222),
                                         "-m",
                                         workspace.model(),
                                         "--checks",
                                         "speed,quality",
                                         "-p",
                                         "3000",
                                         "-n",
                                         "8",
                                         "-r",
                                         "1",
                                         "--brackets",
                                         "1",
                                         "--quality-tokens",
                                         "64",
                                         "--out",
                                         "run",
                                         "-o",
                                         "json",
                                         "--",
                                         "-t",
                                         "1",
                                         "-c",
                                         "8192",
                                         "-np",
                                         "1",
                                         "--cache-ram",
                                         "0"});
  for (const char* name : {"deep", "deep-copy", "long-reply"}) detail(outcome, "quality", name, "both_pass");
  // It has read just the text ahead of the passage.
  const std::string log = workspace.read(string_at(outcome.json().at("arms").at(1), "log").insert(0, "run/"));
  CHECK_HAS(log, "/   127 tokens");
}

TEST_CASE("a model that computes worse only deep in the context, or late in a reply, is a regression") {
  const ToolRun deep =
      compare_real_proxied("text-less-likely-past-5000", "--case quality:deep --quality-tokens 64", 8192);
  CHECK(deep.code == 1);
  CHECK_HAS(detail(deep, "quality", "deep", "regressed"), "tokens deep");
  const ToolRun late = compare_real_proxied("text-less-likely-late", "--checks quality");
  CHECK_HAS(detail(late, "quality", "long-reply", "regressed"), "640 tokens into a reply");
  CHECK(late.json().at("card").at("quality").at("answer") == "worse");
  CHECK(late.json().at("quality").at(0).at("kl_divergence") < 0.001);
}
