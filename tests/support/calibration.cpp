#include <cmath>
#include <numbers>

#include "base/random.hpp"
#include "checks/all_checks.hpp"
#include "checks/speed/speed.hpp"
#include "flows/bisect/search.hpp"
#include "harness/prompt_settings.hpp"
#include "report/analyze.hpp"
#include "support/calibration.hpp"
#include "support/simulation.hpp"

namespace bracket::test {
namespace {

const std::vector<LogRates>& recorded_requests() {
  static const std::vector<LogRates> k_requests = [] {
    std::vector<LogRates> requests;
    const auto lines = split(trim(read_file(BRACKET_TEST_DATA "/launches.csv", 1U << 20U).value()), '\n');
    for (std::size_t i = 1; i < lines.size(); ++i) {
      const auto row = split(lines[i], ',');
      requests.push_back({std::log(std::stod(row[3]) / std::stod(row[4])),
                          std::log((std::stod(row[5]) - 1) / std::stod(row[6]))});
    }
    return requests;
  }();
  return k_requests;
}

double draw_normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
  return radius * std::cos(2 * std::numbers::pi * random.uniform());
}

// The noise of one run.
class Weather {
 public:
  Weather(const Experiment& experiment, int run)
      : m_model(experiment.noise),
        m_cells(static_cast<std::size_t>(experiment.cells)),
        m_together(experiment.interleave ? 2 : 1),
        m_random(static_cast<std::uint64_t>(run),
                 fmt::format("{}/{}/{}", experiment.noise.name, experiment.cells, experiment.loss_pct)),
        m_own_walks(m_cells),
        m_phase(m_random.uniform()),
        m_jump_at(1 + static_cast<int>(m_random.below(10))) {
    const std::size_t launches = recorded_requests().size() / 3;
    const std::size_t window = 2 * static_cast<std::size_t>(std::min(experiment.most_brackets, 8)) + 1;
    for (std::size_t workload = 0; workload < m_cells / 2; ++workload)
      m_windows.push_back(m_random.below(launches - window + 1));
  }

  LogRates at(const SimulatedRequest& request) {
    const auto workload = static_cast<std::size_t>(request.workload);
    const auto arm = static_cast<std::size_t>(request.arm);
    if (m_model.recorded)
      return recorded_requests().at(3 * (m_windows[workload] + arm) % recorded_requests().size() +
                                    static_cast<std::size_t>(request.repetition % 3));
    while (m_luck.size() <= arm) m_luck.push_back(launch_luck());
    // Interleaved arms live through the same stretch of time.
    const int turn = request.arm / m_together * m_together;
    const double time = turn + request.through_arm * m_together;
    m_walk += m_model.walk * normal();
    double common = m_walk - m_model.ramp * turn + m_model.warm_up * std::exp(-turn) +
                    (turn >= m_jump_at ? m_model.jump : 0) +
                    m_model.wave * std::sin(2 * std::numbers::pi * (m_phase + time / 7));
    if (m_random.uniform() < m_model.bursts) common += 0.2 * std::log(1 - m_random.uniform());
    const auto of_cell = [&](std::size_t cell) {
      m_own_walks[cell] += m_model.own_walk * normal();
      return common + m_own_walks[cell] + m_luck[arm][cell] + m_model.request * normal();
    };
    return {of_cell(2 * workload), of_cell(2 * workload + 1)};
  }

 private:
  double normal() { return draw_normal(m_random); }

  std::vector<double> launch_luck() {
    double size = m_model.launch;
    if (m_model.heavy_tails)
      size /= std::sqrt((std::pow(normal(), 2) + std::pow(normal(), 2) + std::pow(normal(), 2)) / 3);
    const double shared = std::sqrt(m_model.shared) * normal();
    const double odd = m_random.uniform() < m_model.odd_arms ? m_model.odd_size : 0;
    std::vector<double> luck;
    luck.reserve(m_cells);
    for (std::size_t cell = 0; cell < m_cells; ++cell) {
      luck.push_back(odd + size * (cell == 0 ? m_model.loud_cell : 1) *
                               (shared + std::sqrt(1 - m_model.shared) * normal()));
    }
    return luck;
  }

  const NoiseModel& m_model;
  std::size_t m_cells;
  int m_together;
  Random m_random;
  std::vector<double> m_own_walks;
  double m_phase;
  int m_jump_at;
  double m_walk = 0;
  std::vector<std::vector<double>> m_luck;
  std::vector<std::size_t> m_windows;
};

void count_run(const Experiment& experiment, int run, Rates& counts) {
  Weather weather(experiment, run);
  const int hurt = run % experiment.cells;
  const double loss = std::log1p(-experiment.loss_pct / 100);
  Simulation simulation{.plan = simple_plan(experiment.cells / 2), .most_brackets = experiment.most_brackets};
  if (experiment.default_launch_s) {
    simulation.plan = default_plan();
    simulation.plan.budget_stretches = false;
    simulation.launch_s = *experiment.default_launch_s;
  }
  simulation.plan.budget_s = experiment.budget_s;
  simulation.plan.interleave = experiment.interleave;
  if (experiment.interleave) simulation.plan.models[0].checks.settings.edit<PromptSettings>().repetitions = 8;
  simulation.rates = [&](const SimulatedRequest& request) {
    LogRates rates = weather.at(request);
    if (request.is_new && request.workload == hurt / 2)
      (hurt % 2 == 0 ? rates.prefill : rates.decode) += loss;
    return rates;
  };
  const Run finished = simulate(simulation);
  const Report report = analyze(all_checks(), finished);

  bool any_change = false;
  int index = 0;
  for (const auto& cell : report.cells) {
    if (!cell.gated) continue;
    const bool is_hurt = index++ == hurt;
    const double truth = is_hurt ? -experiment.loss_pct : 0;
    any_change |= cell.verdict == CellVerdict::slower || cell.verdict == CellVerdict::faster;
    counts.found += is_hurt && cell.verdict == CellVerdict::slower ? 1 : 0;
    counts.covered +=
        cell.interval_pct && cell.interval_pct->front() <= truth && truth <= cell.interval_pct->back() ? 1
                                                                                                       : 0;
  }
  counts.any_change += any_change ? 1 : 0;
  counts.pass += report.verdict == Verdict::pass ? 1 : 0;
  counts.minutes += report.seconds / 60;
  counts.brackets += static_cast<double>(finished.brackets.size());
}

}  // namespace

std::vector<NoiseModel> standard_models() {
  return {{.name = "quiet", .request = 0.003, .launch = 0.002},
          {.name = "launch", .launch = 0.007},
          {.name = "ramp", .ramp = 0.01},
          {.name = "warm-up", .warm_up = 0.06},
          {.name = "walk", .walk = 0.006},
          {.name = "bursts", .bursts = 0.05},
          {.name = "slow arm", .odd_arms = 0.05},
          {.name = "noisy", .request = 0.04, .launch = 0.03}};
}

std::vector<NoiseModel> further_models() {
  return {{.name = "recorded", .recorded = true},
          {.name = "own walks", .own_walk = 0.006},
          {.name = "fast walk", .walk = 0.0085},
          {.name = "wave", .wave = 0.02},
          {.name = "jump", .jump = -0.08},
          {.name = "fast arm", .odd_arms = 0.05, .odd_size = 0.1},
          {.name = "heavy tails", .launch = 0.007, .heavy_tails = true},
          {.name = "one loud cell", .request = 0.003, .launch = 0.003, .loud_cell = 10},
          {.name = "all shared", .request = 0.003, .launch = 0.03, .shared = 1},
          {.name = "none shared", .request = 0.003, .launch = 0.02, .shared = 0}};
}

Rates calibrate(const Experiment& experiment) {
  Rates counts;
  for (int run = 0; run < experiment.runs; ++run) count_run(experiment, run, counts);
  const double pct = 100.0 / experiment.runs;
  return {counts.any_change * pct,
          counts.pass * pct,
          counts.found * pct,
          counts.covered * pct / experiment.cells,
          counts.brackets / experiment.runs,
          counts.minutes / experiment.runs};
}

Rates calibrate_sweep(const Experiment& experiment, int candidates) {
  Rates rates;
  for (int run = 0; run < experiment.runs; ++run) {
    Weather weather(experiment, run);
    const std::string hurt = experiment.loss_pct > 0 ? std::to_string(run % candidates) : "";
    Simulation simulation{.plan = simple_plan(experiment.cells / 2),
                          .most_brackets = experiment.most_brackets};
    simulation.plan.ranks = true;
    simulation.plan.sides.pop_back();
    for (int i = 0; i < candidates; ++i) simulation.plan.sides.push_back({.label = std::to_string(i)});
    simulation.rates = [&](const SimulatedRequest& request) {
      const LogRates noise = weather.at(request);
      const double loss = request.side == hurt ? std::log1p(-experiment.loss_pct / 100) : 0;
      return LogRates{noise.prefill + loss, noise.decode + loss};
    };
    const auto ranking = analyze(all_checks(), simulate(simulation)).ranking;
    const bool splits =
        std::ranges::any_of(ranking, [&](const Standing& it) { return it.side != hurt && it.rank != 1; });
    rates.any_change += splits ? 100.0 / experiment.runs : 0;
    rates.found += ranking.back().side == hurt && ranking.back().rank > 1 ? 100.0 / experiment.runs : 0;
  }
  return rates;
}

Rates calibrate_tasks(const Experiment& experiment, TextLuck luck) {
  Rates rates;
  const double share = 100.0 / experiment.runs;
  for (int run = 0; run < experiment.runs; ++run) {
    Weather weather(experiment, run);
    Simulation simulation{.plan = task_plan(10), .most_brackets = experiment.most_brackets};
    simulation.rates = [&](SimulatedRequest request) {
      const auto draw = [&](const std::string& whose) {
        Random random(static_cast<std::uint64_t>(run),
                      fmt::format("{}/{}/{}", request.bracket, request.workload, whose));
        return draw_normal(random);
      };
      const double ease = luck.shared * draw("") + luck.own * draw(request.side);
      request.workload = 0;  // all tasks share a launch's luck
      const double loss = request.is_new ? std::log1p(-experiment.loss_pct / 100) : 0;
      return LogRates{0, weather.at(request).decode + ease + loss, std::max(3 * std::exp(ease), 1.0)};
    };
    const Report report = analyze(all_checks(), simulate(simulation));
    bool any_change = false;
    for (const auto& cell : report.cells) {
      any_change |=
          cell.can_regress() && (cell.verdict == CellVerdict::slower || cell.verdict == CellVerdict::faster);
      if (!cell.gated || !cell.interval_pct) continue;
      rates.found += cell.verdict == CellVerdict::slower ? share : 0;
      rates.covered += cell.interval_pct->front() <= -experiment.loss_pct &&
                               -experiment.loss_pct <= cell.interval_pct->back()
                           ? share
                           : 0;
    }
    rates.any_change += any_change ? share : 0;
    rates.pass += report.verdict == Verdict::pass ? share : 0;
  }
  return rates;
}

SearchRates calibrate_search(const Experiment& experiment) {
  constexpr std::size_t k_commits = 500;
  Strings commits;
  for (std::size_t i = 0; i <= k_commits; ++i) commits.push_back(fmt::format("{:03}", i));
  const Fault fault{k_speed, speed_workload({1024, PromptSettings().generated_tokens}).name, Metric::decode};
  const double share = 1.0 / experiment.runs;
  SearchRates rates;
  int runs = 0;
  for (int search = 0; search < experiment.runs; ++search) {
    const std::string culprit =
        commits[1 + Random(static_cast<std::uint64_t>(search), "culprit").below(k_commits)];
    Strings built = {commits[0]};
    const auto observe = [&](const BuildPair& pair, int number) {
      Weather weather(experiment, runs++);
      Simulation simulation{.plan = simple_plan(1)};
      simulation.plan.brackets = brackets_in_run(number);
      simulation.rates = [&](const SimulatedRequest& request) {
        LogRates noisy = weather.at(request);
        if ((request.is_new ? pair.new_build : pair.old_build) >= culprit)
          noisy.decode += std::log1p(-experiment.loss_pct / 100);
        return noisy;
      };
      add_once(built, pair.new_build);
      rates.brackets += share * brackets_in_run(number);
      const Run run = simulate(simulation);
      return pair_result_of(fault, run, analyze(all_checks(), run));
    };
    const auto found = find_culprits(straight_lineage(commits), fault, Plan().margin_pct, {observe});
    const bool is_wrong =
        std::ranges::any_of(found, [&](const Culprit& it) { return !has(it.suspects, culprit); });
    rates.wrong += is_wrong ? 100 * share : 0;
    rates.right += found.size() == 1 && found[0].doubt == Doubt::none && !is_wrong ? 100 * share : 0;
    rates.builds += share * static_cast<double>(built.size());
  }
  return rates;
}

}  // namespace bracket::test
