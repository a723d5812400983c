#include "checks/tools/retries.hpp"
#include "checks/tools/tools.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"
#include "util/random.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Settled {
  std::vector<ToolOutcomes::Ruling> rulings;
  int most_tries = 0;
};

// Old, new, old on cases that fail at these rates. With `first_differ`, the first tries disagree for certain.
Settled settle(int cases, double old_rate, double new_rate, std::uint64_t seed, bool first_differ = false) {
  Run run{.manifest = {.plan = simple_plan(0)},
          .launches = {{.id = 0, .side = "old", .model = "m"}, {.id = 1, .side = "new", .model = "m"}}};
  Random random(seed);
  const auto add = [&](int launch, int number, double rate) {
    edit_records<Trial>(run).push_back(
        {.launch = launch,
         .check = k_tools,
         .name = std::to_string(number),
         .judgement = {random.uniform() < rate ? Outcome::no_call : Outcome::pass}});
  };
  for (int number = 0; number < cases; ++number) {
    add(0, number, first_differ ? 0 : old_rate);
    add(1, number, first_differ ? 1 : new_rate);
  }
  Settled settled;
  for (const int launch : {1, 0}) {
    for (int tries = 1;; ++tries) {
      const ToolOutcomes outcomes(run, "m");
      const std::size_t before = run.all<Trial>().size();
      for (int number = 0; number < cases; ++number) {
        if (outcomes.wants_repeat(run.launch(launch).side, std::to_string(number), Variant::unstreamed, true))
          add(launch, number, launch == 0 ? old_rate : new_rate);
      }
      settled.most_tries = std::max(settled.most_tries, tries);
      if (run.all<Trial>().size() == before) break;
    }
  }
  const ToolOutcomes outcomes(run, "m");
  for (int number = 0; number < cases; ++number)
    settled.rulings.push_back(outcomes.rule("new", std::to_string(number), Variant::unstreamed));
  return settled;
}

bool any_regressed(const Settled& settled) {
  return std::ranges::any_of(settled.rulings,
                             [](const auto& ruling) { return ruling.change == Change::regressed; });
}

}  // namespace

TEST_CASE("sides that agree need no repeats and a certain fault needs ten") {
  CHECK(settle(3, 0, 0, 1).most_tries == 1);
  CHECK(settle(1, 1, 1, 1).rulings.at(0).change == Change::both_fail);
  const Settled broken = settle(40, 0, 1, 1);
  CHECK(broken.rulings.at(39).change == Change::regressed);
  CHECK(broken.most_tries == 11);
  CHECK(settle(10, 1, 0, 1).rulings.at(0).change == Change::fixed);
}

TEST_CASE("one slip that never comes back is no fault") {
  const Settled settled = settle(1, 0, 0, 1, true);
  CHECK(settled.rulings.at(0).change == Change::both_pass);
  CHECK(settled.most_tries == 21);
}

TEST_CASE("a fault of one try in four is found and a rarer one stays open") {
  int found = 0;
  int open = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const Settled settled = settle(1, 0, 0.25, seed, true);
    CHECK(settled.most_tries <= 61);
    found += any_regressed(settled) ? 1 : 0;
    open += settle(1, 0, 0.08, seed, true).rulings.at(0).may_be_worse ? 1 : 0;
  }
  CHECK(found >= 93);
  CHECK(open >= 60);
}

TEST_CASE("a model that fails at random on both sides raises no regression") {
  int alarms = 0;
  for (const double rate : {0.1, 0.5, 0.8}) {
    for (std::uint64_t seed = 0; seed < 40; ++seed)
      alarms += any_regressed(settle(5, rate, rate, seed)) ? 1 : 0;
  }
  CHECK(alarms <= 1);
}
