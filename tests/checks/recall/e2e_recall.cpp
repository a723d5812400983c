#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("recall passes a model that recalls and names what a broken build does") {
  const ToolRun sound = compare_sims("", "", "--checks recall");
  CHECK(sound.code == 0);
  for (const char* name : {"natural-reply", "natural-reply-on-topic", "reply-length", "codes",
                           "after-cache-restore", "concurrent"})
    detail(sound, "recall", name, "both_pass");
  for (const auto& [style, name, problem] : {std::tuple{"gibberish", "natural-reply", "gibberish"},
                                             {"loop", "natural-reply", "loops"},
                                             {"off-topic", "natural-reply-on-topic", "about something else"},
                                             {"ends", "codes", "ends at once"},
                                             {"mixes", "concurrent", "a code of another request"},
                                             {"bad-restore", "after-cache-restore", "does not come back"}}) {
    const ToolRun outcome = compare_sims("", fmt::format("--sim-text {}", style), "--checks recall");
    CHECK(outcome.code == 1);
    CHECK_HAS(detail(outcome, "recall", name, "regressed"), problem);
  }
  CHECK_HAS(
      detail(compare_sims("", "--sim-text rambles", "--checks recall"), "recall", "reply-length", "changed"),
      "30 tokens on old, at least 256 on new");
}

TEST_CASE("recall rides on the speed check's prompts and goes to the limit when asked") {
  const ToolRun outcome = compare_sims("-c 8192", "-c 8192 --sim-text forgets",
                                       "--checks speed,recall -p 1k,4k -n 64 --brackets 1 --deep-recall");
  detail(outcome, "recall", "pp1024+tg64", "both_pass");
  CHECK_HAS(detail(outcome, "recall", "pp4096+tg64", "regressed"),
            "came back in 3, 0 and 3 of 3 replies on new");
  CHECK_HAS(detail(outcome, "recall", "near-context-limit", "regressed"), "the code at the middle");
}

TEST_CASE("a model that cannot recall is not testable") {
  const ToolRun outcome =
      compare_sims("--sim-text untrained", "--sim-text untrained", "--checks speed,recall -p 1k -n 64");
  for (const char* name : {"codes", "concurrent", "pp1024+tg64"})
    detail(outcome, "recall", name, "not_testable");
}

TEST_CASE_FIXTURE(Workspace,
                  "a model that loses its codes on both sides does not hide a build that has no words") {
  const ToolRun outcome = run({"compare", "--old", proxied("sound", "--sim-text untrained"), "--new",
                               proxied("long-prompts-get-no-words", "--sim-text untrained"), "-m", model(),
                               "--checks", "recall", "-o", "json"});
  CHECK(outcome.code == 1);
  detail(outcome, "recall", "codes", "not_testable");
  CHECK_HAS(detail(outcome, "recall", "legible-reply", "regressed"), "the reply has hardly a word");
}

TEST_CASE("real 9222 on random weights shows text that strays between streams") {
  const ToolRun outcome = compare_real_proxied("streams-crossed", "--checks recall");
  CHECK(outcome.code == 1);
  detail(outcome, "recall", "concurrent-dictation", "regressed");
}
