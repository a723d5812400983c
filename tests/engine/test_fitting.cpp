// What a run makes of its time: at 1,000 tokens/s read and 50 written.
#include <cmath>

#include "base/random.hpp"
#include "checks/all_checks.hpp"
#include "checks/speed/speed.hpp"
#include "harness/prompt_settings.hpp"
#include "report/analyze.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

Simulation quiet_host(double launch_s = 10) {
  return {.plan = default_plan(),
          .rates = [](const SimulatedRequest&) { return LogRates(); },
          .launch_s = launch_s};
}

Simulation with_budget(double budget_s, double launch_s = 10) {
  Simulation simulation = quiet_host(launch_s);
  simulation.plan.budget_s = budget_s;
  simulation.plan.budget_stretches = false;
  return simulation;
}

// Each arm, or each round, has its own level, up to 20% apart.
Simulation noisy_host(double loss = 0) {
  Simulation simulation = quiet_host(1);
  simulation.conditions = {.peak_ram_mib = 1000, .free_ram_mib = 8000};
  simulation.rates = [loss](const SimulatedRequest& request) {
    const auto spell =
        static_cast<std::uint64_t>(request.is_interleaved ? 100 + request.bracket : request.arm);
    const double level =
        0.2 * Random(spell).uniform() + 0.03 * (request.repetition % 2) - (request.is_new ? loss : 0);
    return LogRates{level, level};
  };
  return simulation;
}

std::string batches_of(const Schedule& schedule) {
  return join(mapped(schedule.batches,
                     [](const Batch& it) { return fmt::format("{} x{}", it.workload.name, it.repetitions); }),
              ", ");
}

int fills_in(const Run& run, std::size_t arm) {
  const int launch = launches_of(run, "m", Purpose::arm).at(arm)->id;
  return static_cast<int>(std::ranges::count_if(run.all<Sample>(), [&](const Sample& it) {
    return it.launch == launch && it.workload.as<SpeedWorkload>().prompt == 32768;
  }));
}

Report report_of(const Simulation& simulation) {
  return analyze(all_checks(), simulate(simulation));
}

}  // namespace

TEST_CASE("equal sides pass with five loads and one long fill an arm") {
  const Run run = simulate(quiet_host());
  CHECK(batches_of(run.schedules.at(0)) == "pp1024+tg256 x2, pp32768+tg256 x1");
  CHECK(std::ranges::count_if(run.launches, [](const Launch& it) { return !it.continues; }) == 5);
  for (std::size_t arm = 0; arm < 5; ++arm) CHECK(fills_in(run, arm) == 1);
  CHECK(analyze(all_checks(), run).sides.at(1).is_plain_pass);
}

TEST_CASE("a lone fill that is slow is sent again, so that only a real loss convicts") {
  Simulation simulation = quiet_host();
  for (const bool is_real : {false, true}) {
    simulation.rates = [=](const SimulatedRequest& it) {
      return LogRates{it.arm == 1 && it.workload == 1 && (is_real || it.repetition == 0) ? -0.5 : 0, 0};
    };
    simulation.most_brackets = 1;
    const Run run = simulate(simulation);
    CHECK(fills_in(run, 1) == (is_real ? 2 : 3));
    CHECK(fills_in(run, 2) == 1);
    CHECK((analyze(all_checks(), run).verdict == Verdict::regression) == is_real);
  }
}

TEST_CASE("with -r 1 and one bracket, disturbed requests show no change, and a real one is found") {
  Simulation simulation = quiet_host();
  simulation.plan.brackets = 1;
  auto& prompts = simulation.plan.models.at(0).checks.settings.edit<PromptSettings>();
  prompts = {.prompt_tokens = {1024},
             .depths = {0},
             .generated_tokens = 64,
             .repetitions = 1,
             .sizes_given = true,
             .repetitions_given = true};
  const auto prefill_verdict = [&](bool hits_new, bool lasts) {
    simulation.rates = [=](const SimulatedRequest& it) {
      return LogRates{it.is_new == hits_new && (lasts || it.repetition == 0) ? -0.7 : 0, 0};
    };
    return report_of(simulation).cells.at(0).verdict;
  };
  CHECK(prefill_verdict(true, false) == CellVerdict::inconclusive);
  CHECK(prefill_verdict(false, false) == CellVerdict::inconclusive);
  CHECK(prefill_verdict(true, true) == CellVerdict::slower);
  CHECK(prefill_verdict(false, true) == CellVerdict::faster);
  simulation.rates = quiet_host().rates;
  CHECK(simulate(simulation).all<Sample>().size() == 3);
}

TEST_CASE("one disturbed request, anywhere in the first bracket, does not hide a collapse") {
  Simulation simulation = quiet_host();
  simulation.most_brackets = 1;
  for (int place = 0; place < 6; ++place) {
    simulation.rates = [=](const SimulatedRequest& it) {
      const double burst = 2 * it.arm + it.workload == place && it.repetition == 0 ? -0.4 : 0;
      return LogRates{burst + (it.is_new && it.workload == 0 ? -0.3 : 0), burst};
    };
    CAPTURE(place);
    CHECK(report_of(simulation).verdict == Verdict::regression);
  }
}

TEST_CASE("repeats give way before the long prompt, and under 4k the headline says so") {
  CHECK(batches_of(simulate(with_budget(330)).schedules.at(0)) == "pp1024+tg256 x2, pp32768+tg256 x1");

  const Report shorter = report_of(with_budget(200));
  CHECK_HAS(findings(shorter, "workload_fitted"),
            "to -p 1k,4k, to fit the budget (-p 32k needs --budget 8m)");
  CHECK(shorter.sides.at(1).is_plain_pass);

  const Report tiny = report_of(with_budget(80, 1));
  CHECK(tiny.verdict == Verdict::pass);
  CHECK(tiny.sides.at(1).has_caveat);
  CHECK_HAS(tiny.reason, "the budget left time for prompts of only 1k tokens (-p 32k needs --budget 7m)");
  CHECK(simulate(with_budget(7 * 60, 1)).schedules.at(0).notes.empty());
}

TEST_CASE("the defaults shrink to the context, and sizes that were given never do") {
  Simulation simulation = quiet_host();
  simulation.context = 32768;
  CHECK_HAS(simulate(simulation).schedules.at(0).notes.at(0), "to -p 1k,16k, to fit the context of 32768");
  simulation = with_budget(60);
  simulation.plan.models[0].checks.settings.edit<PromptSettings>().sizes_given = true;
  CHECK_HAS(batches_of(simulate(simulation).schedules.at(0)), "pp32768");
  simulation.context = 4096;
  CHECK(report_of(simulation).verdict == Verdict::error);
  CHECK_HAS(findings(report_of(simulation), "context_too_small"), "-c 33025");
}

TEST_CASE("a candidate with a smaller context has the first bracket fitted again") {
  Simulation simulation = quiet_host();
  simulation.new_context = 8192;
  for (int kill = -1; kill < 25; ++kill) {
    CAPTURE(kill);
    simulation.kills = {kill};
    const Run run = simulate(simulation);
    REQUIRE(run.schedules.size() == 1);
    CHECK_HAS(batches_of(run.schedules[0]), "pp4096");
    CHECK(analyze(all_checks(), run).verdict == Verdict::pass);
    CHECK(analyze(all_checks(), run).cells.at(0).brackets == 2);
  }
}

TEST_CASE("a cold first load shrinks nothing") {
  Simulation simulation = with_budget(660);
  simulation.cold_launch_s = 300;
  const Run run = simulate(simulation);
  CHECK(batches_of(run.schedules.at(0)) == "pp1024+tg256 x2, pp32768+tg256 x1");
  CHECK(analyze(all_checks(), run).sides.at(1).is_plain_pass);
  CHECK(run.end->at_s < 660);
}

TEST_CASE("with a load of five minutes a run still decides") {
  const auto losing = [](Simulation simulation, double loss) {
    simulation.rates = [=](const SimulatedRequest& it) { return LogRates{0, it.is_new ? -loss : 0}; };
    return report_of(simulation);
  };
  CHECK(losing(quiet_host(300), 0).sides.at(1).is_plain_pass);
  CHECK(losing(quiet_host(300), 0).cells.at(4).workload.name == "pp32768+tg256");
  CHECK(losing(quiet_host(300), 0.06).verdict == Verdict::regression);

  const Report bound = losing(with_budget(1200, 300), 0);
  CHECK(bound.verdict == Verdict::pass);
  CHECK(bound.seconds < 1200);
  CHECK(effect_of(bound, Ground::speed_partly_known) == Effect::limit);
  CHECK(losing(with_budget(1200, 300), 0.03).verdict == Verdict::inconclusive);
  CHECK(losing(with_budget(1200, 300), 0.3).verdict == Verdict::regression);
}

TEST_CASE("a later bracket that turns out slow stops with the request at which the budget ends") {
  Simulation simulation = with_budget(400);
  simulation.rates = [](const SimulatedRequest& it) { return it.bracket > 1 ? LogRates{0, -3} : LogRates(); };
  const Run run = simulate(simulation);
  const Sample& last = run.all<Sample>().back();
  CHECK(run.end->at_s > 400);
  CHECK(run.end->at_s - last.cost_s < 400);
}

TEST_CASE("a noisy host goes over to interleaving, says so, and decides") {
  const Report same = report_of(noisy_host());
  CHECK(same.interleaved);
  CHECK(same.verdict == Verdict::pass);
  CHECK_HAS(findings(same, "interleaved"), "--no-interleave forbids that");
  CHECK(same.cells.back().workload.name == "pp32768+tg16");
  CHECK(same.cells.at(4).workload.name == "pp32768+tg256");
  CHECK(same.cells.at(4).in_history);
  CHECK(report_of(noisy_host(0.1)).verdict == Verdict::regression);

  Simulation deep = noisy_host();
  deep.rates = [noise = deep.rates](const SimulatedRequest& it) {
    return LogRates{noise(it).prefill,
                    noise(it).decode - (it.is_new && it.is_interleaved && it.workload == 1 ? 0.15 : 0)};
  };
  CHECK_HAS(report_of(deep).reason, "decode at pp32768+tg16 is 13.9% slower");

  Simulation hurried = noisy_host();
  hurried.plan.budget_s = 500;
  hurried.plan.budget_stretches = false;
  CHECK(effect_of(report_of(hurried), Ground::speed_partly_known) == Effect::limit);

  Simulation killed = noisy_host();
  for (int kill = 20; kill < 45; ++kill) {
    killed.kills = {kill};
    CHECK(report_of(killed).verdict == Verdict::pass);
  }
}

TEST_CASE("it does not where that is forbidden, the host is quiet, or two copies would not fit") {
  const auto interleaves_after = [](const std::function<void(Simulation&)>& change) {
    Simulation simulation = noisy_host();
    change(simulation);
    return report_of(simulation).interleaved;
  };
  CHECK_FALSE(interleaves_after([](Simulation& it) { it.plan.interleaves_if_noisy = false; }));
  CHECK_FALSE(interleaves_after([](Simulation& it) { it.plan.brackets = 3; }));
  CHECK_FALSE(interleaves_after([](Simulation& it) { it.rates = quiet_host().rates; }));
  CHECK_FALSE(interleaves_after([](Simulation& it) { it.conditions.free_ram_mib = 1500; }));
  for (const double free_mib : {3000, 20000}) {
    CHECK(interleaves_after([&](Simulation& it) {
            it.conditions.gpu_memory_mib = 10000;
            it.conditions.free_vram_mib = free_mib;
          }) == (free_mib > 10000));
  }
}

TEST_CASE("an interval too wide to mean anything is not printed") {
  Simulation simulation{simple_plan(1), [](const SimulatedRequest& it) {
                          return LogRates{0, it.arm == 2 ? -2.5 : 0};
                        }};
  simulation.plan.brackets = 1;
  const Report report = report_of(simulation);
  CHECK(report.cells.at(1).interval_text() == "too little to tell");
  CHECK(effect_of(report, Ground::speed_unknown) == Effect::inconclusive);
  CHECK_FALSE(contains(findings(report, "undecided"), "99"));
}
