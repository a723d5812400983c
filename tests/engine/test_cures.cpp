#include "engine/confirmation.hpp"
#include "llama/server/help.hpp"
#include "support/fixtures.hpp"

using namespace bracket;

TEST_CASE("the search for a cure ends on the one flag, tried by itself, in few launches") {
  std::vector<Strings> flags;
  for (int count = 1; count <= 9; ++count) {
    flags.push_back({fmt::format("--flag-{}", count)});
    for (int right = 0; right <= count; ++right) {
      const Strings cure = {fmt::format("--flag-{}", right)};  // 0 is none of them
      std::deque<Cure> tries;
      const auto next = [&] {
        return flags_to_try(flags, mapped(tries, [](const Cure& it) { return &it; }));
      };
      for (auto batch = next(); !batch.empty() && tries.size() < 20; batch = next())
        tries.push_back({0, false, batch, std::vector<CaseId>(has(batch, cure) ? 1 : 0, {"api", "a"})});
      CHECK(tries.size() <= (right == 0 ? 1 : 6));
      CHECK((tries.back().flags == std::vector<Strings>{cure} && !tries.back().cured.empty()) == (right > 0));
    }
  }
}

TEST_CASE("old's defaults are put back in new's own spelling, unless the user sets them") {
  const std::string before =
      "--port PORT  port\n"
      "-ub, --ubatch-size N  size (default: 512)\n"
      "--mmap, --no-mmap  map it (default: enabled)\n"
      "--threads N  threads (default: 4)\n";
  const std::string after =
      "--port PORT  port\n"
      "-ub, --ubatch-size N  size (default: 1024)\n"
      "--mmap, --no-mmap  map it (default: disabled)\n"
      "--threads N  threads (default: 4)\n"
      "--cache-idle-slots, --no-cache-idle-slots  save them (default: enabled)\n"
      "--cache-new N  a new size (default: 8)\n";
  CHECK(old_defaults(before, after, {}, {}) ==
        std::vector<Strings>{{"--ubatch-size", "512"}, {"--mmap"}, {"--no-cache-idle-slots"}});
  CHECK(old_defaults(before, after, {.args = {"-ub", "64", "--no-mmap"}}, {}).size() == 1);
  CHECK(old_defaults("", after, {}, {}).empty());
}
