#include <cmath>

#include "base/random.hpp"
#include "checks/all_checks.hpp"
#include "report/analyze.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// After each gap the machine is 30% slower, and the new side is always 10% faster at prefill.
LogRates slower_after_gap(const SimulatedRequest& request) {
  const double level = std::log(0.7) * request.resumes;
  return {level + (request.is_new ? std::log(1.1) : 0), level};
}

std::string order_of(const Report& report) {
  std::string order;
  for (const auto& arm : report.arms) {
    if (&arm != report.arms.data() && arm.resumes != (&arm - 1)->resumes) order += '|';
    order += arm.side[0];
  }
  return order;
}

}  // namespace

TEST_CASE("a run killed after any record repeats no finished bracket, and compares nothing across the gap") {
  Plan plan = simple_plan(1);
  plan.brackets = 3;
  Words requests;
  for (int kill = 0; kill < 44; ++kill) {
    CAPTURE(kill);
    const Run run = simulate({.plan = plan, .rates = slower_after_gap, .kills = {kill}});
    const Report report = analyze(all_checks(), run);
    REQUIRE(run.resumptions.size() == 1);
    CHECK(report.verdict == Verdict::pass);
    CHECK(report.cells.at(0).brackets == 3);
    CHECK(*report.cells.at(0).delta_pct == doctest::Approx(10));
    CHECK(std::abs(report.cells.at(1).interval_pct->front()) < 0.01);
    CHECK(*report.cells.at(1).drift_pct < 0.01);
    add_once(requests, order_of(report));
  }
  CHECK(requests == Words{"ononono", "ono|onono", "onono|ono"});
}

TEST_CASE("a roster, a sweep and an interleaved run survive two kills anywhere") {
  std::vector<Plan> plans(3, simple_plan(1));
  plans[0].models.push_back({"second", "", plans[0].models[0].checks});
  for (auto& model : plans[0].models) all_checks().choose(model.checks, {"speed", "memory"});
  plans[1].sides.push_back({.label = "new2"});
  plans[2].interleave = true;
  for (Plan& plan : plans) {
    plan.brackets = 2;
    for (int kill = 0; kill < 70; ++kill) {
      const Report report =
          analyze(all_checks(),
                  simulate({.plan = plan, .rates = slower_after_gap, .kills = {kill, kill + 1 + kill % 17}}));
      for (const auto& cell : report.cells) {
        if (cell.metric == Metric::prefill)
          CHECK((cell.brackets == 2 && *cell.delta_pct == doctest::Approx(10)));
      }
      CHECK(report.cells.size() == 4 * plan.models.size() * (plan.sides.size() - 1));
    }
  }
}

TEST_CASE("a gap raises no false alarms, and does not hide a loss") {
  int alarms = 0;
  int found = 0;
  for (int seed = 0; seed < 60; ++seed) {
    for (const double loss : {0.0, 0.06}) {
      Random random(static_cast<std::uint64_t>(seed));
      const auto rates = [&](const SimulatedRequest& request) {
        const double level = -0.2 * request.resumes + 0.03 * random.uniform();
        return LogRates{level, level + 0.02 * random.uniform() - (request.is_new ? loss : 0)};
      };
      const Report report = analyze(
          all_checks(),
          simulate({.plan = simple_plan(1), .rates = rates, .most_brackets = 8, .kills = {22 + seed % 20}}));
      (loss == 0 ? alarms : found) += report.verdict == Verdict::regression ? 1 : 0;
    }
  }
  CHECK(alarms == 0);
  CHECK(found >= 58);
}
