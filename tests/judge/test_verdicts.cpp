#include <cmath>

#include "checks/all_checks.hpp"
#include "data/sample.hpp"
#include "harness/prompt_settings.hpp"
#include "report/analyze.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"
#include "support/simulation.hpp"

using namespace bracket;
using namespace bracket::test;
using doctest::Approx;

namespace {

// Old, new, old, ... with these decode rates, and a steady prefill.
Run run_with(const std::vector<double>& rates, bool interleave = false) {
  Simulation simulation{simple_plan(1), [&](const SimulatedRequest& request) {
                          return LogRates{0, std::log(rates.at(static_cast<std::size_t>(request.arm)) / 50)};
                        }};
  simulation.plan.brackets = static_cast<int>(rates.size() / 2);
  simulation.plan.interleave = interleave;
  return simulate(simulation);
}

Cell decode_of(const std::vector<double>& rates, bool interleave = false) {
  return analyze(all_checks(), run_with(rates, interleave)).cells.at(1);
}

Launch& arm(Run& run, std::size_t number) {
  return run.launches.at(static_cast<std::size_t>(launches_of(run, "m", Purpose::arm).at(number - 1)->id));
}

}  // namespace

TEST_CASE("the distributions match their tables") {
  CHECK(t_critical(0.05, 2) == Approx(4.303).epsilon(0.001));
  CHECK(t_critical(0.01, 14) == Approx(2.977).epsilon(0.001));
  CHECK(fisher_excess({5, 20}, {0, 20}) == Approx(0.02356).epsilon(0.001));
  CHECK(fisher_excess({3, 3}, {0, 3}) == Approx(0.05));
  CHECK(fisher_excess({0, 5}, {5, 5}) == 1);
  CHECK(fisher_excess({5, 5}, {5, 5}) == 1);
}

TEST_CASE("a change inside the old build's drift is not a gain") {
  const Report report = analyze(all_checks(), run_with({58.6, 64, 66.6}));
  const Cell& cell = report.cells.at(1);
  CHECK(*cell.old_value == Approx(62.6));
  CHECK(*cell.new_value == Approx(64));
  CHECK(*cell.delta_pct == Approx(100 * (64 / 62.6 - 1)));
  CHECK(*cell.drift_pct == Approx(100 * 8 / 62.6));
  CHECK(cell.within_drift == true);
  CHECK(cell.verdict == CellVerdict::inconclusive);
  CHECK(report.verdict == Verdict::inconclusive);
}

TEST_CASE("one bracket calls a large change and no small one") {
  const Report loss = analyze(all_checks(), run_with({60, 45, 60}));
  CHECK(loss.verdict == Verdict::regression);
  CHECK(loss.reason == "decode at pp1024+tg256 is 25.0% slower");
  CHECK(loss.cells.at(3).delta_pct > 0);  // the whole request takes longer
  CHECK(decode_of({60, 80, 60}).verdict == CellVerdict::faster);
  CHECK(decode_of({60, 54, 60}).verdict == CellVerdict::inconclusive);
  CHECK(decode_of({60, 60, 60}).verdict == CellVerdict::inconclusive);
}

TEST_CASE("the margin parts no_loss from slower") {
  CHECK(decode_of({100, 99, 100, 99, 100}).verdict == CellVerdict::no_loss);
  CHECK(decode_of({100, 101, 100, 101, 100}).verdict == CellVerdict::no_loss);
  CHECK(decode_of({100, 97, 100, 97, 100}).verdict == CellVerdict::slower);
  CHECK(decode_of({100, 103, 100, 103, 100}).verdict == CellVerdict::faster);
  CHECK(decode_of({100, 93, 104, 101, 98}).verdict == CellVerdict::inconclusive);
}

TEST_CASE("a steady drift does not bias the delta or widen its interval") {
  const Cell cell = decode_of({100, 98, 96.04, 94.1192, 92.236816});
  CHECK(std::abs(*cell.delta_pct) < 0.05);
  CHECK(cell.interval_pct->back() - cell.interval_pct->front() < 0.05);
}

TEST_CASE("one bad arm is set aside and shown") {
  const Report report =
      analyze(all_checks(), run_with({100, 100.2, 99.9, 100.1, 100.1, 80, 99.8, 99.9, 100, 100, 100.2}));
  CHECK(report.verdict == Verdict::pass);
  CHECK(report.cells.at(1).set_aside.at(7) == Approx(-20).epsilon(0.02));
  CHECK(report.cells.at(1).new_arms.at(2) == Approx(80));
  CHECK_HAS(findings(report, "arm_set_aside"), "launch 6 (new)");
}

TEST_CASE("bad arms that keep to the new side are not set aside") {
  std::vector<double> rates(61, 100);
  for (std::size_t i = 3; i < rates.size(); i += 10) rates[i] = 70;
  CHECK(decode_of(rates).set_aside.empty());
  CHECK(decode_of(rates).delta_pct < -5);
}

TEST_CASE("interleaved rounds are compared in pairs whatever the drift between them") {
  const Cell cell = decode_of({100, 95, 57, 60, 120, 114, 76, 80}, true);
  CHECK(*cell.delta_pct == Approx(-5));
  CHECK(cell.verdict == CellVerdict::slower);
  CHECK(cell.within_drift == true);
  CHECK(decode_of({100, 100.1, 99.9, 100, 100, 70, 100, 100.2, 100, 100}, true).set_aside.contains(7));
}

TEST_CASE("the verdict never contradicts the interval and does not depend on the unit") {
  check_property(
      [] {
        const auto brackets = *rc::gen::inRange<std::size_t>(1, 9);
        const auto steps = *rc::gen::container<std::vector<int>>(2 * brackets + 1, rc::gen::inRange(0, 200));
        const double effect = *rc::gen::element(0.7, 0.95, 1.0, 1.05);
        std::vector<double> rates;
        rates.reserve(steps.size());
        for (const int step : steps)
          rates.push_back((100 + step / 50.0) * (rates.size() % 2 == 1 ? effect : 1));
        const Cell cell = decode_of(rates);
        RC_ASSERT(cell.interval_pct->front() <= *cell.delta_pct &&
                  *cell.delta_pct <= cell.interval_pct->back());
        RC_ASSERT(std::abs(*cell.new_value / *cell.old_value - 1 - *cell.delta_pct / 100) < 1e-9);
        if (cell.verdict == CellVerdict::slower)
          RC_ASSERT(cell.interval_pct->back() < 0 && *cell.delta_pct < -2);
        if (cell.verdict == CellVerdict::faster)
          RC_ASSERT(cell.interval_pct->front() > 0 && *cell.delta_pct > 2);
        if (cell.verdict == CellVerdict::no_loss) RC_ASSERT(cell.interval_pct->front() > -2);
        for (double& rate : rates) rate *= 8;
        RC_ASSERT(std::abs(*decode_of(rates).delta_pct - *cell.delta_pct) < 1e-6);
      },
      60);
}

TEST_CASE("a reply that is not valid reaches no figure") {
  Run run = run_with({50, 50, 50, 50, 50});
  for (auto& sample : edit_records<Sample>(run)) {
    if (run.launch(sample.launch).side == "old" || sample.repetition == 0) continue;
    sample.validity = Validity::cached;
    sample.prompt_ms /= 33;
  }
  CHECK(*analyze(all_checks(), run).cells.at(0).new_value == Approx(1000));
  CHECK_HAS(findings(analyze(all_checks(), run), "cache_hit"), "4 of 6 replies");
  CHECK(analyze(all_checks(), run).verdict == Verdict::pass);
  edit_records<Sample>(run).at(3).validity = Validity::incomplete;
  CHECK(analyze(all_checks(), run).verdict == Verdict::inconclusive);
}

TEST_CASE("a run that did not finish can show a regression, but never passes") {
  Run passing = run_with({50, 50, 50, 50, 50});
  Run slower = run_with({50, 30, 50, 30, 50});
  passing.end.reset();
  slower.end.reset();
  CHECK(analyze(all_checks(), passing).verdict == Verdict::inconclusive);
  passing.end = RunEnd{.cut_short_by = "the disk is full"};
  CHECK(analyze(all_checks(), passing).verdict == Verdict::error);
  CHECK(analyze(all_checks(), slower).verdict == Verdict::regression);
}

TEST_CASE("an arm with less on the GPU is not compared") {
  Run run = run_with({50, 50, 50, 25, 50, 50, 50});
  for (auto& launch : run.launches) launch.gpu_layers = 33;
  arm(run, 4).gpu_layers = 20;
  CHECK(*analyze(all_checks(), run).cells.at(1).new_value == Approx(50));
  CHECK_HAS(findings(analyze(all_checks(), run), "offload_changed"),
            "in launch 4, new had 20 layers on the GPU, against 33");

  Run crowded = run_with({50, 25, 25, 50}, true);
  for (auto& launch : crowded.launches)
    launch.end->conditions.gpu_memory_mib =
        launch.side == "new" && launch.purpose == Purpose::arm ? 4000 : 20000;
  CHECK(analyze(all_checks(), crowded).verdict == Verdict::error);
  CHECK_HAS(findings(analyze(all_checks(), crowded), "offload_changed"), "run without --interleave");
}

TEST_CASE("an inconclusive report says what it could have seen and what disturbed it") {
  Run run = run_with({100, 97, 104, 103, 98});
  CHECK_HAS(findings(analyze(all_checks(), run), "undecided"),
            "smallest change that this run could have seen is ");
  CHECK_HAS(findings(analyze(all_checks(), run), "undecided"), "would take hours");
  CHECK_HAS(findings(analyze(all_checks(), run), "disturbance_unseen"), "no disturbance");
  arm(run, 1).end->conditions = {.governor = "powersave", .gpu_temperature_c = 50, .gpu_clock_mhz = 2500};
  arm(run, 2).end->conditions = {.other_cores = 1.5,
                                 .steal_pct = 7,
                                 .swapped_mib = 900,
                                 .gpu_temperature_c = 85,
                                 .gpu_clock_mhz = 1900,
                                 .other_gpu_processes = {"ollama (pid 8)"}};
  const std::string said = findings(analyze(all_checks(), run), "disturbed");
  for (const char* part : {"1.5 cores busy (launch 2)", "7% of the CPU (launch 2)", "50 to 85 C",
                           "1900 and 2500 MHz", "ollama also used the GPU (launch 2)", "powersave"})
    CHECK_HAS(said, part);
  CHECK_HAS(findings(analyze(all_checks(), run), "paging"), "launch 2");
}

TEST_CASE("decode on a side that drafts is shown but cannot pass by default") {
  Run run = run_with({50, 25, 50, 25, 50});
  edit_records<Sample>(run).back().drafted = 10;
  CHECK_FALSE(analyze(all_checks(), run).cells.at(1).gated);
  CHECK(analyze(all_checks(), run).verdict == Verdict::inconclusive);
  run.manifest.plan.models[0].checks.given = true;
  CHECK(analyze(all_checks(), run).verdict == Verdict::pass);
}

TEST_CASE("a pass names a loss in what is only shown") {
  Run run = run_with({50, 50, 50, 50, 50});
  for (auto& sample : edit_records<Sample>(run))
    sample.total_ms *= run.launch(sample.launch).side == "new" ? 1.08 : 1;
  const Report report = analyze(all_checks(), run);
  CHECK(report.verdict == Verdict::pass);
  CHECK(report.sides.at(1).has_caveat);
  CHECK(effect_of(report, Ground::slower) == Effect::caveat);
}

TEST_CASE("stalls that only the new side has are never passed") {
  for (const bool interleave : {false, true}) {
    Simulation simulation{simple_plan(1),
                          [](const SimulatedRequest& request) {
                            return LogRates{0, request.is_new && request.repetition % 3 == 2 ? -1.4 : 0};
                          },
                          60};
    simulation.plan.interleave = interleave;
    simulation.plan.models[0].checks.settings.edit<PromptSettings>().repetitions = interleave ? 6 : 3;
    CHECK(analyze(all_checks(), simulate(simulation)).verdict == Verdict::regression);
    simulation.plan.brackets = 2;
    CHECK(analyze(all_checks(), simulate(simulation)).verdict == Verdict::inconclusive);
    CHECK_HAS(findings(analyze(all_checks(), simulate(simulation)), "stalls"),
              "requests on new were far slower than the rest, and 0 of");
  }
}

TEST_CASE("one gross stall on new is measured out, and a slow tail is not passed") {
  const auto report_with = [](int every) {
    int sent = 0;
    const auto rates = [&](const SimulatedRequest& request) {
      return LogRates{0, request.is_new && sent++ % every == 1 ? -2.3 : 0};
    };
    return analyze(all_checks(), simulate({simple_plan(1), rates, 40}));
  };
  const Report once = report_with(1000);
  CHECK(once.verdict == Verdict::pass);
  CHECK(once.cells.at(1).stalls.on_new.tries >= 25);
  CHECK(report_with(7).verdict != Verdict::pass);
}

TEST_CASE("a wait that new's timings leave out is gated, unless new is faster for all that") {
  for (const auto& [rate, verdict] : {std::pair(50.0, Verdict::regression), {100.0, Verdict::pass}}) {
    Run run = run_with({50, rate, 50, rate, 50});
    for (Sample& sample : edit_records<Sample>(run))
      sample.total_ms += run.launch(sample.launch).side == "new" ? 2000 : 0;
    const Report report = analyze(all_checks(), run);
    CHECK(report.verdict == verdict);
    CHECK(contains(report.reason, "by our clock") == (verdict == Verdict::regression));
  }
}

TEST_CASE("a busy host that delays some of new's requests does not gate our own clock") {
  Run run = run_with({5000, 5000, 5000, 5000, 5000});
  for (Sample& sample : edit_records<Sample>(run))
    sample.total_ms += run.launch(sample.launch).side == "new" && sample.repetition > 0 ? 1000 : 0;
  const Report report = analyze(all_checks(), run);
  for (const Cell& cell : report.cells) CHECK_FALSE(cell.shows_hidden_time);
}

TEST_CASE("two bad launches of new and none of old leave the verdict open") {
  std::vector<double> rates(17, 100);
  rates[3] = rates[11] = 60;
  const Report report = analyze(all_checks(), run_with(rates));
  CHECK(report.verdict == Verdict::inconclusive);
  CHECK_HAS(findings(report, "arm_set_aside"), "(-40%)");
}

TEST_CASE("replies that end too soon on new alone leave the verdict open") {
  Run run = run_with({50, 50, 50, 50, 50});
  for (auto& sample : edit_records<Sample>(run)) {
    if (run.launch(sample.launch).side == "new" && sample.repetition > 0)
      sample.validity = Validity::cut_short;
  }
  CHECK(analyze(all_checks(), run).verdict == Verdict::inconclusive);
}

TEST_CASE("a loss that the interval shows and the run-wide level does not is called probable") {
  CHECK(effect_of(analyze(all_checks(), run_with({60, 51, 60})), Ground::probably_slower) ==
        Effect::inconclusive);
}
