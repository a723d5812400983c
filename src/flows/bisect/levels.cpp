#include "flows/bisect/levels.hpp"

#include "stats/statistics.hpp"

namespace bracket {
namespace {

constexpr std::array k_brackets = {2, 3, 4, 6, 8};
constexpr int k_most_flaky_runs = 12;

// Each counts by its precision. Where they disagree, the error grows to match.
Level pooled_level(const std::vector<Level>& levels) {
  double weights = 0;
  double sum = 0;
  for (const Level& it : levels) {
    weights += std::pow(it.error, -2);
    sum += it.loss * std::pow(it.error, -2);
  }
  const double loss = sum / weights;
  double scatter = 0;
  for (const Level& it : levels) scatter += std::pow((it.loss - loss) / it.error, 2);
  const double freedom = std::max(static_cast<double>(levels.size()) - 1, 1.0);
  return {loss, std::sqrt(std::max(scatter / freedom, 1.0) / weights)};
}

}  // namespace

int brackets_in_run(int number) {
  return k_brackets.at(std::min(static_cast<std::size_t>(number), k_brackets.size() - 1));
}

// Two runs at least, since they also show the noise that every later step goes by.
bool Levels::reproduces(const BuildPair& ends, double margin) {
  if (!m_fault.metric) return reproduces_case(ends);
  const auto is_shown = [&](const Level& it, double errors) {
    return it.loss >= margin / 2 && it.loss > errors * it.error;
  };
  do {
    const Level level = of(ends);
    if (runs(ends) > 1 && is_shown(level, 8)) return true;
    if (runs(ends) > 1 && level.loss + 3 * level.error < margin) return false;
  } while (measure_more(ends));
  return is_shown(of(ends), 3.5);
}

bool Levels::reproduces_case(const BuildPair& ends) {
  const auto may_go_on = [&] {
    return runs(ends) < (m_fault.is_flaky || count(ends, Seen::fails) > 0 ? k_most_flaky_runs : 3);
  };
  while (count(ends, Seen::fails) < 2 && may_go_on() && !obstacle(ends)) run(ends);
  const int failures = count(ends, Seen::fails);
  m_fault.is_flaky |= failures < runs(ends);
  // So many passes in a row would come to a bad build once in fifty times.
  const double rate = std::clamp(static_cast<double>(failures) / runs(ends), 0.01, 0.6);
  if (m_fault.is_flaky)
    m_passes_needed =
        std::min(static_cast<int>(std::ceil(std::log(0.02) / std::log1p(-rate))), k_most_flaky_runs);
  // Such a case is not tried on the old side of a run.
  const BuildPair swapped{ends.new_build, ends.old_build};
  if (failures > 0 && m_fault.is_over_limit) run(swapped);
  m_good_fails = count(swapped, Seen::fails) > 0 || (failures == 0 && count(ends, Seen::both_fail) > 0);
  return failures > 0 && !m_good_fails;
}

const std::vector<PairResult>& Levels::pair_results(const BuildPair& pair) const {
  static const std::vector<PairResult> k_none;
  const auto found = m_results.find(pair);
  return found == m_results.end() ? k_none : found->second;
}

int Levels::count(const BuildPair& pair, Seen seen) const {
  return static_cast<int>(std::ranges::count(pair_results(pair), seen, &PairResult::seen));
}

void Levels::run(const BuildPair& pair) {
  PairResult pair_result = m_observe(pair, runs(pair));
  m_results[pair].push_back(std::move(pair_result));
}

Level Levels::of(const BuildPair& pair) {
  if (pair.old_build == pair.new_build) return {0, 0};
  if (runs(pair) == 0) run(pair);
  return m_fault.metric ? speed_level(pair) : case_level(pair);
}

std::optional<PairResult> Levels::obstacle(const BuildPair& pair) const {
  const int blocked = count(pair, Seen::no_server) + count(pair, Seen::other_fault);
  // A flaky case may fail in more ways than one.
  const int needed = m_fault.is_flaky && count(pair, Seen::no_server) == 0 ? 3 : 1;
  return blocked >= needed && blocked == runs(pair) ? std::optional(pair_results(pair).back()) : std::nullopt;
}

bool Levels::measure_more(const BuildPair& pair) {
  const int share = m_fault.metric ? static_cast<int>(k_brackets.size()) : m_passes_needed + 2;
  if (pair.old_build == pair.new_build || obstacle(pair) || runs(pair) >= share) return false;
  run(pair);
  return true;
}

void Levels::insist(const BuildPair& pair) {
  if (pair.old_build == pair.new_build) return;
  for (int i = 0; i < m_passes_needed && (!m_fault.is_flaky || count(pair, Seen::fails) == 0); ++i) run(pair);
}

// A run that says `fails` has tried the case again on both builds, so for a flaky one that is proof.
Level Levels::case_level(const BuildPair& pair) const {
  const int failures = count(pair, Seen::fails);
  const int passes = count(pair, Seen::passes);
  if (pair.confirms && count(pair, Seen::both_fail) > 0) return {0, 0};
  if (failures > (m_fault.is_flaky ? 0 : passes)) return {1, 0};
  return passes >= m_passes_needed && passes > failures ? Level{0, 0} : Level();
}

// Of one bracket. A run of two brackets has a poor idea of its own noise.
double Levels::usual_variance() const {
  constexpr double k_median_to_mean = 1.3;
  std::vector<double> variances;
  for (const auto& [pair, all] : m_results) {
    for (const PairResult& it : all) {
      if (it.seen == Seen::speed) variances.push_back(it.error * it.error * it.brackets);
    }
  }
  return k_median_to_mean * median(variances);
}

Level Levels::speed_level(const BuildPair& pair) const {
  constexpr double k_least_error = 0.001;
  const double usual = usual_variance();
  std::vector<Level> levels;
  for (const PairResult& it : pair_results(pair)) {
    if (it.seen == Seen::speed)
      levels.push_back({it.loss, std::max({it.error, std::sqrt(usual / it.brackets), k_least_error})});
  }
  if (levels.empty()) return {};
  // Every arm of one short run may have been unlucky.
  const double centre = median(mapped(levels, &Level::loss));
  const auto distance = [&](const Level& it) { return std::abs(it.loss - centre) / it.error; };
  if (const auto furthest = std::ranges::max_element(levels, {}, distance);
      levels.size() > 2 && distance(*furthest) > 4)
    levels.erase(furthest);
  return pooled_level(levels);
}

}  // namespace bracket
