#include <cmath>

#include "base/random.hpp"
#include "checks/all_checks.hpp"
#include "checks/speed/speed.hpp"
#include "harness/prompt_settings.hpp"
#include "report/analyze.hpp"
#include "support/calibration.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

LogRates steady(const SimulatedRequest& /*request*/) {
  return {};
}

// Launch luck of up to 10%, which no affordable number of brackets decides.
LogRates wild(const SimulatedRequest& request) {
  const double luck = 0.2 * Random(static_cast<std::uint64_t>(request.arm)).uniform();
  return {luck, luck};
}

std::string order_of(const Run& run) {
  Words sides;
  for (const auto& arm : analyze(all_checks(), run).arms) sides.push_back(arm.side);
  return join(sides, " ");
}

}  // namespace

TEST_CASE("brackets share their old arms and stop once all is decided") {
  Simulation simulation{simple_plan(1), steady};
  CHECK(order_of(simulate(simulation)) == "old new old new old");
  simulation.plan.brackets = 3;
  CHECK(order_of(simulate(simulation)) == "old new old new old new old");
  simulation.plan.brackets = 1;
  simulation.plan.sides.push_back({.label = "new2"});
  CHECK(order_of(simulate(simulation)) == "old new old new2 old");
}

TEST_CASE("interleaved sides take turns to load first") {
  Simulation simulation{simple_plan(1), steady};
  simulation.plan.interleave = true;
  simulation.plan.brackets = 3;
  CHECK(order_of(simulate(simulation)) == "old new new old old new");
}

TEST_CASE("the budget is kept but the first bracket always finishes") {
  Simulation simulation{simple_plan(1), wild};
  simulation.plan.budget_s = 1;
  CHECK(order_of(simulate(simulation)) == "old new old");
  simulation.plan.budget_s = 400;
  const Run run = simulate(simulation);
  CHECK(run.end->at_s <= 400);
  CHECK(run.end->at_s > 340);
}

TEST_CASE("models share the budget") {
  Simulation simulation{simple_plan(1), wild};
  const CheckPlan checks = simulation.plan.models[0].checks;
  simulation.plan.models = {{"a", "", checks}, {"b", "", checks}};
  simulation.plan.budget_s = 800;
  const Run run = simulate(simulation);
  CHECK(run.end->at_s <= 800);
  CHECK(std::abs(last_bracket(run, "a")->number - last_bracket(run, "b")->number) <= 2);
}

TEST_CASE("a decided workload is dropped and keeps its verdict") {
  Simulation simulation{simple_plan(2),
                        [](const SimulatedRequest& request) {
                          return request.workload == 1
                                     ? LogRates{request.is_new ? -0.5 : 0, request.is_new ? -0.5 : 0}
                                     : wild(request);
                        },
                        6};
  const Run run = simulate(simulation);
  REQUIRE(run.brackets.size() == 6);
  REQUIRE(run.brackets.back().batches.size() == 1);
  CHECK(run.brackets.back().batches[0].workload.as<SpeedWorkload>().prompt == 1024);
  CHECK(analyze(all_checks(), run).cells.at(4).verdict == CellVerdict::slower);
  CHECK(analyze(all_checks(), run).cells.at(4).brackets < 3);
}

TEST_CASE("a likely gain is pursued until it is proven") {
  Simulation simulation{simple_plan(1), [](const SimulatedRequest& request) {
                          return LogRates{0, (request.is_new ? 0.04 : 0) + wild(request).decode / 10};
                        }};
  CHECK(analyze(all_checks(), simulate(simulation)).cells.at(1).verdict == CellVerdict::faster);
}

TEST_CASE("a costly launch buys more requests per arm and a cheap one fewer") {
  Simulation simulation{simple_plan(1), wild, 2};
  simulation.plan.models[0].checks.settings.edit<PromptSettings>().repetitions_given = false;
  simulation.launch_s = 0.5;
  // Requests that agree need no second one.
  CHECK(simulate(simulation).brackets.at(1).batches.at(0).repetitions == 1);
  simulation.rates = [](const SimulatedRequest& it) {
    const LogRates rates = wild(it);
    return LogRates{rates.prefill + 0.01 * it.repetition, rates.decode + 0.01 * it.repetition};
  };
  CHECK(simulate(simulation).brackets.at(1).batches.at(0).repetitions == 2);
  simulation.launch_s = 120;
  CHECK(simulate(simulation).brackets.at(1).batches.at(0).repetitions >= 6);
  simulation.plan.models[0].checks.settings.edit<PromptSettings>().repetitions_given = true;
  CHECK(simulate(simulation).brackets.at(1).batches.at(0).repetitions == 3);
}

// The benchmark holds the targets. These bounds leave room for the chance in so few runs.
TEST_CASE("a small calibration keeps its error rates") {
  constexpr int k_runs = 25;
  Rates same;
  Rates loss;
  const auto models = standard_models();
  for (const auto& noise : models) {
    const Rates identical = calibrate({noise, 4, 0, k_runs});
    const Rates slower = calibrate({noise, 4, 5, k_runs});
    same.any_change += identical.any_change / 8;
    same.covered += identical.covered / 8;
    loss.pass += slower.pass / 8;
    if (noise.name == "noisy") continue;
    same.pass += identical.pass / 7;
    loss.found += slower.found / 7;
  }
  CHECK(same.any_change <= 1);
  CHECK(same.covered >= 93);
  CHECK(same.pass >= 90);
  CHECK(loss.found >= 95);
  CHECK(loss.pass <= 0.5);
}
