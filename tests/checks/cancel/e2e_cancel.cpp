#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

// The random model is so fast that only a long context gives a request that lasts.
constexpr int k_cancel_context = 16384;

TEST_CASE("a real server that is not told of a hang-up keeps its slot, and that is a regression (long)") {
  const ToolRun outcome = compare_real_proxied("hang-up-ignored", "--checks cancel", k_cancel_context);
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "cancel", "decode-streamed", "regressed"), "the slot is still busy");
  CHECK(outcome.json().at("cancel").at(0).at("freed") == true);
}

TEST_CASE("a reply that an abandoned request has spoilt is a regression") {
  const ToolRun outcome =
      compare_real_proxied("spoilt-after-hang-up", "--case cancel:decode-streamed", k_cancel_context);
  CHECK_HAS(detail(outcome, "cancel", "decode-streamed", "regressed"), "the next reply is \" leftover");
}

TEST_CASE("where no request lasts, cancel says so and does not pass") {
  const ToolRun outcome = compare_sims("-c 256", "-c 256", "--checks cancel");
  CHECK(outcome.code != 0);
  CHECK_HAS(outcome.reason(), "lasts long enough");
}
