#include "flows/history/formats.hpp"
#include "report/formats.hpp"
#include "support/fixtures.hpp"
#include "support/nights.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// 28 nights of a fixed old build against a new one each night, both at 100 tokens/s until `edit` says
// otherwise.
History nights(const std::function<void(int, RunSummary&)>& edit) {
  std::vector<RunSummary> runs;
  for (int day = 28; day >= 1; --day) {
    RunSummary& run = runs.emplace_back(RunSummary{
        .name = std::to_string(day),
        .created = fmt::format("2027-02-{:02}T03:00:00Z", day),
        .verdict = Verdict::pass,
        .hardware = "a CPU",
        .setups = {{"m", "old", k_baseline_role, "good", "flags", "file"},
                   {"m", "new", "/candidate", std::to_string(day), "flags", "file"}},
        .figures = {{0, "tg", Metric::decode, "tokens/s", 100}, {1, "tg", Metric::decode, "tokens/s", 100}}});
    edit(day, run);
    run.figures[1].delta_pct = 100 * (run.figures[1].value / run.figures[0].value - 1);
  }
  return trace_history(std::move(runs));
}

int count_of(ShiftKind kind, const std::function<double(int)>& shape) {
  int count = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const auto trends = find_trends(noisy_nights(seed, 40, 0.01, shape), 0.02);
    count += std::ranges::any_of(trends, [&](const Trend& it) { return it.kind == kind; }) ? 1 : 0;
  }
  return count;
}

}  // namespace

TEST_CASE("steps and creeps are found in noise, and bad nights are neither") {
  const auto flat = [](int /*night*/) { return 0.0; };
  CHECK(count_of(ShiftKind::step, flat) + count_of(ShiftKind::creep, flat) <= 3);
  CHECK(count_of(ShiftKind::step, [](int night) { return night < 20 ? 0 : -0.06; }) >= 190);
  CHECK(count_of(ShiftKind::creep, [](int night) { return -0.002 * night; }) >= 190);
}

TEST_CASE("history names the night that a loss began, through the machine's own moods") {
  const History history = nights([](int day, RunSummary& run) {
    for (auto& figure : run.figures) figure.value *= 1 + 0.1 * std::sin(day * day);
    if (day >= 17) run.figures[1].value *= 0.95;
  });
  CHECK(history.series.at(0).shifts.empty());
  REQUIRE(history.series.at(1).shifts.size() == 1);
  CHECK(history.series[1].shifts[0].message ==
        "new, against its baseline, fell 5.0% in the run of 2027-02-17 03:00. That is across a change of "
        "build");
}

TEST_CASE("history shows the creep that no night shows, and tells the machine's from the build's") {
  const History build =
      nights([](int day, RunSummary& run) { run.figures[1].value *= std::pow(0.997, day); });
  CHECK_HAS(render_text(lay_out(build, false), {}),
            "new, against its baseline, crept down 7.8% over 28 runs");
  const History machine = nights([](int day, RunSummary& run) {
    for (auto& figure : run.figures) figure.value *= day < 10 ? 1 : 0.8;
  });
  CHECK_HAS(render_text(lay_out(machine, false), {}),
            "old fell 20.0% in the run of 2027-02-10 03:00. Build, flags, model and hardware were the same");
  CHECK(machine.series.at(1).shifts.empty());
  const History last = nights([](int day, RunSummary& run) { run.figures[1].value *= day == 28 ? 0.9 : 1; });
  CHECK(last.series.at(1).shifts.at(0).kind == ShiftKind::lately);
}

TEST_CASE("history marks other flags, models and hardware, and compares nothing across them") {
  for (const std::string what : {"flags", "model", "hardware"}) {
    const History history = nights([&](int day, RunSummary& run) {
      if (day < 15) return;
      (what == "flags"   ? run.setups[1].flags
       : what == "model" ? run.setups[1].model_file
                         : run.hardware) = "other";
      run.figures[1].value = 50;
    });
    CHECK(history.series.at(1).shifts.empty());
    CHECK(history.series[1].points.at(14).changed == Words{"build", what});
    CHECK_HAS(render_text(lay_out(history, true), {.verbose = true}), "changed: build, " + what);
    CHECK_HAS(render_html(history, false), ">" + what + "</text>");
  }
}

TEST_CASE("history claims no more than it knows of a model, or of a night that it could not compare") {
  const auto with_path = [](const char* later) {
    return nights([&](int day, RunSummary& run) {
      run.setups[1] = {"m", "new", "/candidate", "same", "flags", "", day < 15 ? "a/m" : later, false};
      run.figures[1].value = day < 15 ? 100 : 70;
    });
  };
  CHECK_HAS(with_path("a/m").series.at(1).shifts.at(0).message, "could have gone unseen");
  CHECK(with_path("b/m").series.at(1).shifts.empty());
  const History history = nights([](int day, RunSummary& run) {
    if (day == 11) run.setups[0].build = "other";
    if (day >= 11) run.figures[1].value = 90;
  });
  REQUIRE(history.series.at(1).shifts.size() == 1);
  CHECK_HAS(history.series[1].shifts[0].message, "any from 2027-02-11 03:00 to 2027-02-12 03:00");
}
