#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("growth fails a side only beyond its limit, and a limit that cannot be read is no pass") {
  const auto change = [](const Json& grown_mib, const Words& limit) {
    Settings settings;
    for (const Option& it : all_checks().named("memory").options) {
      if (it.key == "max-growth" && !limit.empty()) settings[it] = {limit};
    }
    const StatedTries growth = {{"growth", Outcome::pass, {{"prompts", 40}, {"ram_mib", grown_mib}}}};
    return FirstTries("memory", growth, growth, settings).change("growth");
  };
  CHECK_FALSE(change(500, {}).has_value());
  CHECK(change(50, {"100M"}) == Change::pass);
  CHECK(change(500, {"100M"}) == Change::fail);
  CHECK(change(nullptr, {"100M"}) == Change::inconclusive);
}

TEST_CASE("a crash while growth is watched is that case's regression, so that it is tried again") {
  CHECK(FirstTries("memory", {{"growth"}}, {{"growth", Outcome::crashed}}).change("growth") ==
        Change::regressed);
}
