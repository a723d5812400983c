#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("growth fails a side only beyond its limit, and a limit that cannot be read is no pass") {
  const auto verdict = [](const Json& grown_mib, const Words& limit) {
    Settings settings;
    for (const Option& it : all_checks().named("memory").options) {
      if (it.key == "max-growth" && !limit.empty()) settings[it] = {limit};
    }
    const std::vector<Json> growth(1, {{"prompts", 40}, {"ram_mib", grown_mib}});
    return FirstTries("memory", {{"growth", growth, growth}}, settings).verdict();
  };
  CHECK(verdict(500, {}) == Verdict::pass);
  CHECK(verdict(50, {"100M"}) == Verdict::pass);
  CHECK(verdict(500, {"100M"}) == Verdict::regression);
  CHECK(verdict(nullptr, {"100M"}) == Verdict::inconclusive);
}
