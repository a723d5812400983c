// Prints the method's error rates as a Markdown table, and exits 1 if a target is missed.
// Usage: bench-calibration [RUNS [NOISE...]] [--defaults | --interleave | --sweep | --tasks | --bisect]
#include <array>
#include <future>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "support/calibration.hpp"

namespace {

using namespace bracket::test;

class Targets {
 public:
  std::string at_most(double value, double target, bool applies = true) {
    return mark(value, applies && value > target);
  }
  std::string at_least(double value, double target, bool applies = true) {
    return mark(value, applies && value < target);
  }
  int missed() const { return m_missed; }

 private:
  std::string mark(double value, bool missed) {
    m_missed += missed ? 1 : 0;
    return fmt::format("{:.{}f}{}", value, value < 3 ? 2 : 1, missed ? " MISSED" : "");
  }

  int m_missed = 0;
};

// `place` is the model's place among the standard ones, which have the targets.
void print_row(const NoiseModel& noise, std::size_t place, int runs, bool interleave, Targets& targets) {
  const auto start = [&](int cells, double loss_pct, int most_brackets) {
    return std::async(std::launch::async, calibrate,
                      Experiment{noise, cells, loss_pct, runs, most_brackets, interleave});
  };
  auto pending = std::array{start(4, 0, 8), start(12, 0, 8), start(4, 5, 8), start(4, 25, 1)};
  const Rates same = pending[0].get();
  const Rates many = pending[1].get();
  const Rates loss = pending[2].get();
  const Rates collapse = pending[3].get();
  const auto among_first = [&](std::size_t count) { return !interleave && place < count; };
  const bool bounds_alarms = among_first(8) || noise.recorded;
  fmt::print("| {} | {} | {} | {} | {} | {} | {} | {} | {} |\n", noise.name,
             targets.at_most(same.any_change, 1, bounds_alarms),
             targets.at_most(many.any_change, 1, bounds_alarms),
             targets.at_least(same.pass, among_first(3) ? 90 : 80, among_first(7)),
             targets.at_most(same.brackets, 2.5, among_first(1)),
             targets.at_least(loss.found, among_first(6) ? 95 : 90, among_first(7)),
             targets.at_most(loss.pass, 0.5, bounds_alarms),
             targets.at_least(std::min({same.covered, many.covered, loss.covered}), 93, bounds_alarms),
             targets.at_least(collapse.found, 95, among_first(5)));
  std::fflush(stdout);
}

int run_sweeps(int runs) {
  constexpr int k_candidates = 8;
  fmt::print("| Noise | Identical sides told apart | A 5% loss ranks last |\n|---|--:|--:|\n");
  Targets targets;
  for (const auto& noise : standard_models()) {
    auto loss = std::async(std::launch::async, calibrate_sweep, Experiment{noise, 4, 5, runs}, k_candidates);
    const Rates same = calibrate_sweep({noise, 4, 0, runs}, k_candidates);
    fmt::print("| {} | {} | {:.1f} |\n", noise.name, targets.at_most(same.any_change, 1), loss.get().found);
    std::fflush(stdout);
  }
  return targets.missed() == 0 ? 0 : 1;
}

int run_tasks(int runs) {
  fmt::print(
      "| Luck of a prompt | False alarm | Same: pass | Interval holds | 10% loss: found | 10% loss: pass "
      "|\n|---|--:|--:|--:|--:|--:|\n");
  const NoiseModel noise = standard_models()[1];
  Targets targets;
  for (const TextLuck luck : {TextLuck{}, {0.15, 0}, {0.15, 0.05}, {0.15, 0.15}, {0.15, 0.3}}) {
    auto pending = std::async(std::launch::async, calibrate_tasks, Experiment{noise, 4, 10, runs}, luck);
    const Rates same = calibrate_tasks({noise, 4, 0, runs}, luck);
    const Rates loss = pending.get();
    fmt::print("| {:.0f}% shared, {:.0f}% a side | {} | {:.1f} | {:.1f} | {:.1f} | {} |\n", 100 * luck.shared,
               100 * luck.own, targets.at_most(same.any_change, 1), same.pass,
               std::min(same.covered, loss.covered), loss.found, targets.at_most(loss.pass, 0.5));
    std::fflush(stdout);
  }
  return targets.missed() == 0 ? 0 : 1;
}

// The default workloads, whose long prompt is read once an arm; and the same where loading leaves one
// bracket.
int run_defaults(int runs, const bracket::Strings& words) {
  fmt::print(
      "| Noise | False alarm | Same: pass | Same: minutes | 5% loss: found | 5% loss: pass | Interval holds "
      "| 25% loss: found at once "
      "| One bracket, same: pass | One bracket, 5% loss: pass "
      "|\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  auto models = standard_models();
  bracket::append(models, further_models());
  Targets targets;
  for (std::size_t place = 0; place < models.size(); ++place) {
    if (words.size() > 1 && !bracket::has(words, models[place].name)) continue;
    const auto start = [&](double loss_pct, int most_brackets, double launch_s = 10) {
      return std::async(std::launch::async, calibrate,
                        Experiment{models[place], 4, loss_pct, runs, most_brackets, false, launch_s, 1200});
    };
    auto pending = std::array{start(0, 40), start(5, 40), start(25, 1), start(0, 40, 300), start(5, 40, 300)};
    std::array<Rates, pending.size()> rates;
    std::ranges::transform(pending, rates.begin(), [](auto& it) { return it.get(); });
    const auto& [same, loss, collapse, slow_same, slow_loss] = rates;
    const bool has_targets = place < 9;
    fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.1f} | {} | {} | {:.1f} | {:.1f} | {} |\n",
               models[place].name, targets.at_most(same.any_change, 1, has_targets), same.pass, same.minutes,
               loss.found, targets.at_most(loss.pass, 0.5, has_targets),
               targets.at_least(std::min(same.covered, loss.covered), 93, has_targets), collapse.found,
               slow_same.pass, targets.at_most(slow_loss.pass, 0.5, has_targets));
    std::fflush(stdout);
  }
  return targets.missed() == 0 ? 0 : 1;
}

int run_searches(int searches) {
  fmt::print("| Noise | Right commit | Wrong commit | Builds | Brackets |\n|---|--:|--:|--:|--:|\n");
  auto models = standard_models();
  bracket::append(models, further_models());
  Targets targets;
  for (std::size_t place = 0; place < models.size(); ++place) {
    const SearchRates rates = calibrate_search({models[place], 2, 10, searches});
    fmt::print("| {} | {} | {} | {} | {:.0f} |\n", models[place].name,
               targets.at_least(rates.right, 95, place < 7), targets.at_most(rates.wrong, 1),
               targets.at_most(rates.builds, 14), rates.brackets);
    std::fflush(stdout);
  }
  return targets.missed() == 0 ? 0 : 1;
}

int run(std::vector<std::string> words) {
  if (std::erase(words, "--bisect") > 0) return run_searches(words.empty() ? 1000 : std::stoi(words[0]));
  if (std::erase(words, "--defaults") > 0)
    return run_defaults(words.empty() ? 2000 : std::stoi(words[0]), words);
  if (std::erase(words, "--tasks") > 0) return run_tasks(words.empty() ? 1000 : std::stoi(words[0]));
  if (std::erase(words, "--sweep") > 0) return run_sweeps(words.empty() ? 500 : std::stoi(words[0]));
  const bool interleave = std::erase(words, "--interleave") > 0;
  const int runs = words.empty() ? 2000 : std::stoi(words[0]);
  auto models = standard_models();
  for (const auto& model : further_models()) {
    if (!interleave || !model.recorded) models.push_back(model);
  }
  fmt::print(
      "| Noise | False alarm, 4 cells | False alarm, 12 cells | Same: pass | Same: brackets | 5% loss: found "
      "| 5% loss: pass | Interval holds | 25% loss: found at once |\n");
  fmt::print("|---|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  Targets targets;
  for (std::size_t place = 0; place < models.size(); ++place) {
    if (words.size() < 2 || bracket::has(words, models[place].name))
      print_row(models[place], place, runs, interleave, targets);
  }
  fmt::print("\n{} runs a figure; {} missed\n", runs, bracket::counted(targets.missed(), "target"));
  return targets.missed() == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr,
                 "%s\nusage: bench-calibration [RUNS [NOISE...]] [--defaults | --interleave | --sweep | "
                 "--tasks | --bisect]\n",
                 error.what());
    return 2;
  }
}
