#include "harness/exchange.hpp"
#include "support/fixtures.hpp"

using namespace bracket;

namespace {

// In preflight it read 200 tokens a second.
Arm arm_after_preflight() {
  return {.limits = {.silence_s = 10, .load_s = 10}, .pace = {.prefill_s = 0.005}};
}

void read_prompt(Arm& arm, int tokens, double seconds) {
  const Reply reply{.timings = Timings{.prompt_n = tokens, .prompt_ms = 1000 * seconds}, .total_s = seconds};
  report_exchange(arm, {.reply = &reply, .excused = Excused::everything});
}

}  // namespace

TEST_CASE("a server that has become slower than in preflight is not taken for hung") {
  Arm arm = arm_after_preflight();
  read_prompt(arm, 20, 0.1);
  CHECK(prefill_limit_s(arm, 1000) < 70);
  read_prompt(arm, 500, 30);
  CHECK(prefill_limit_s(arm, 1000) == 310);
  CHECK(prefill_limit_s(arm, 50) == 40);
  arm.limits.prefill_s = 7;
  CHECK(prefill_limit_s(arm, 1000) == 7);
}

TEST_CASE("a first reply that loads the model does not lengthen later waits") {
  Arm arm = arm_after_preflight();
  read_prompt(arm, 20, 200);
  CHECK(prefill_limit_s(arm, 1000) < 70);
}
