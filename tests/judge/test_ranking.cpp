#include <cmath>

#include "checks/all_checks.hpp"
#include "report/analyze.hpp"
#include "support/calibration.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// Each candidate's gain in prefill and decode.
Simulation sweep_of(const std::map<std::string, LogRates>& gains) {
  Simulation simulation{simple_plan(1), [gains](const SimulatedRequest& request) {
                          return request.is_new ? gains.at(request.side) : LogRates();
                        }};
  simulation.plan.sides.pop_back();
  for (const auto& [label, gain] : gains) simulation.plan.sides.push_back({.label = label});
  simulation.plan.ranks = true;
  return simulation;
}

std::string ranks_of(const Report& report) {
  Words words;
  for (const auto& it : report.ranking) words.push_back(it.side + std::to_string(it.rank.value_or(0)));
  return join(words, " ");
}

std::ptrdiff_t arms_of(const Report& report, const std::string& side) {
  return std::ranges::count_if(report.arms, [&](const ArmResult& arm) { return arm.side == side; });
}

}  // namespace

TEST_CASE("a gain within the margin ties and a clear loser is dropped after one bracket") {
  for (const bool interleave : {false, true}) {
    Simulation simulation =
        sweep_of({{"plus", {0.01, 0.01}}, {"slow", {-0.5, -0.5}}, {"twin", {}}, {"weak", {-0.05, -0.05}}});
    simulation.plan.interleave = interleave;
    const Report report = analyze(all_checks(), simulate(simulation));
    CHECK(ranks_of(report) == "plus1 old1 twin1 weak4 slow5");
    CHECK(report.ranking[1].tied_with == Words{"plus", "twin"});
    CHECK(arms_of(report, "slow") == 1);
    CHECK(arms_of(report, "twin") > 1);
    CHECK(report.verdict == Verdict::pass);
    CHECK(report.best == Words{"old", "plus", "twin"});
  }
}

TEST_CASE("the whole request settles a split ranking but never the verdict") {
  Simulation simulation = sweep_of({{"reads", {0.3, -0.1}}, {"writes", {-0.1, 0.3}}});
  simulation.plan.ranks = false;
  simulation.plan.brackets = 3;
  const Report report = analyze(all_checks(), simulate(simulation));
  CHECK(ranks_of(report) == "writes1 old2 reads3");
  CHECK(report.ranking[0].places[0].rank == 3);
  CHECK(report.verdict == Verdict::regression);
}

TEST_CASE("a roster says where the winner flips") {
  Simulation simulation{simple_plan(1), [](const SimulatedRequest& request) {
                          const double gain = !request.is_new        ? 0
                                              : request.model == "a" ? 0.1
                                              : request.model == "b" ? -0.1
                                                                     : 0;
                          return LogRates{gain, gain};
                        }};
  const CheckPlan checks = simulation.plan.models[0].checks;
  simulation.plan.models = {{"a", "", checks}, {"b", "", checks}, {"c", "", checks}};
  const Report report = analyze(all_checks(), simulate(simulation));
  CHECK_HAS(findings(report, "winner_flips"), "new is faster than old with a, and slower with b");
  CHECK(report.models[0].verdict == Verdict::pass);
  CHECK(report.models[1].verdict == Verdict::regression);
  CHECK_FALSE(report.models[2].winner.has_value());
}

TEST_CASE("identical sides of a sweep are rarely told apart") {
  CHECK(calibrate_sweep({.noise = standard_models()[1], .runs = 30}, 4).any_change == 0);
  CHECK(calibrate_sweep({.noise = standard_models()[1], .loss_pct = 10, .runs = 30}, 4).found > 90);
}

TEST_CASE("a noisy side does not rank above a steady one that measured better") {
  Simulation simulation = sweep_of({{"noisy", {}}, {"slow", {}}});
  simulation.plan.brackets = 1;
  simulation.rates = [](const SimulatedRequest& request) {
    const double rate = request.side == "slow"    ? -0.4
                        : request.side == "noisy" ? -0.5 + 0.5 * (request.repetition - 1)
                                                  : 0;
    const double scatter = request.arm < 2 ? 0.2 * (request.repetition - 1) : 0;
    return LogRates{rate + scatter, rate + scatter};
  };
  const Report report = analyze(all_checks(), simulate(simulation));
  CHECK(ranks_of(report) == "old1 slow2 noisy2");
  CHECK(report.reason == "old leads, but noise leaves it open against noisy");
}
