#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "stats/noise.hpp"

namespace bracket {
namespace {

struct Point {
  int launch = 0;
  double position = 0;
  bool is_new = false;
  double level = 0;
  double floor = 0;
  int resumes = 0;
  double weight = 0;  // in its side's mean
};
using Points = std::vector<Point>;

double square(double value) {
  return value * value;
}

int count_side(const Points& points, bool is_new) {
  return static_cast<int>(
      std::ranges::count_if(points, [&](const Point& point) { return point.is_new == is_new; }));
}

// The machine may be in another state after a resume, which makes no arm an outlier.
Points without_gaps(Points points) {
  if (points.front().resumes == points.back().resumes) return points;
  std::map<int, std::vector<double>> old_levels;
  for (const auto& point : points) {
    if (!point.is_new) old_levels[point.resumes].push_back(point.level);
  }
  for (auto& point : points)
    point.level -= old_levels.contains(point.resumes) ? median(old_levels[point.resumes]) : point.level;
  return points;
}

// Each arm against the median of its four nearest, once the delta and a steady drift are taken out.
std::vector<double> local_residuals(const Points& measured) {
  const Points points = without_gaps(measured);
  std::vector<double> slopes;
  std::array<const Point*, 2> previous{};
  for (const auto& point : points) {
    const Point*& last = previous.at(point.is_new ? 1 : 0);
    if (last != nullptr) slopes.push_back((point.level - last->level) / (point.position - last->position));
    last = &point;
  }
  const double slope = median(slopes);
  std::vector<double> flat;
  std::vector<double> steps;
  for (std::size_t i = 0; i < points.size(); ++i) {
    flat.push_back(points[i].level - slope * points[i].position);
    if (i > 0 && points[i].is_new != points[i - 1].is_new)
      steps.push_back((flat[i] - flat[i - 1]) * (points[i].is_new ? 1 : -1));
  }
  const double delta = median(steps);
  for (std::size_t i = 0; i < points.size(); ++i) flat[i] -= points[i].is_new ? delta : 0;

  std::vector<double> residuals;
  for (std::size_t i = 0; i < flat.size(); ++i) {
    const std::size_t first = std::min(i - std::min<std::size_t>(i, 2), flat.size() - 5);
    std::vector<double> around;
    for (std::size_t j = first; j < first + 5; ++j) {
      if (j != i) around.push_back(flat[j]);
    }
    residuals.push_back(flat[i] - median(std::move(around)));
  }
  return residuals;
}

struct Suspect {
  Point point;
  double residual = 0;
};

// The arm that stands out furthest and may still be set aside.
std::optional<Suspect> worst_outlier(const Points& points, const Points& all) {
  const auto residuals = local_residuals(points);
  const double scale = std::max(robust_deviation(residuals), std::sqrt(points.front().floor));
  double furthest = std::max(k_suspect_deviations * scale, k_least_outlier);
  std::optional<Suspect> worst;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const int had = count_side(all, points[i].is_new);
    const int lost = had - count_side(points, points[i].is_new);
    // Disturbance slows an arm. Among few arms a fast one is more likely the only one that was left in peace.
    const bool allowed = lost < had / static_cast<int>(k_arms_per_outlier) && (residuals[i] < 0 || had >= 6);
    if (allowed && std::abs(residuals[i]) > furthest) {
      furthest = std::abs(residuals[i]);
      worst = {points[i], residuals[i]};
    }
  }
  return worst;
}

// A robust scale finds suspects even when they hide each other. It is too rough to convict them, so each
// must then stand out from the plain scatter of the arms that are left.
std::map<int, double> set_outliers_aside(Points& points) {
  const Points all = points;
  std::vector<Suspect> suspects;
  while (points.size() >= 7) {
    const auto suspect = worst_outlier(points, all);
    if (!suspect) break;
    suspects.push_back(*suspect);
    std::erase_if(points, [&](const Point& point) { return point.launch == suspect->point.launch; });
  }
  if (suspects.empty()) return {};
  const auto rest = local_residuals(points);
  const double variance =
      std::inner_product(rest.begin(), rest.end(), rest.begin(), 0.0) / static_cast<double>(rest.size() - 1);
  const double limit = outlier_limit(std::max(variance, points.front().floor), points.size() - 2, all.size());
  std::map<int, double> launches;
  for (const auto& suspect : suspects) {
    if (std::abs(suspect.residual) > limit) launches[suspect.point.launch] = suspect.residual;
  }
  points = all;
  std::erase_if(points, [&](const Point& point) { return launches.contains(point.launch); });

  const auto tally = [&](bool is_new) {
    return Tally{count_side(all, is_new) - count_side(points, is_new), count_side(all, is_new)};
  };
  if (!keep_to_one_side(tally(false), tally(true))) return launches;
  points = all;
  return {};
}

Stalls find_stalls(std::span<const ArmReadings> arms, double noise) {
  Stalls stalls;
  std::array<double, 2> lost{};
  for (const auto& arm : arms) {
    const double level = level_of(arm, noise);
    Tally& tally = arm.is_new ? stalls.on_new : stalls.on_old;
    const double best = std::ranges::max(arm.readings, {}, &Reading::value).value;
    for (const auto& reading : arm.readings) {
      ++tally.tries;
      if (best - reading.value > k_gross_stall) ++(arm.is_new ? stalls.gross_on_new : stalls.gross_on_old);
      if (!is_stall(level - reading.value, noise)) continue;
      ++tally.hits;
      lost.at(arm.is_new ? 1 : 0) += level - reading.value;
    }
  }
  stalls.cost = lost[1] / std::max(stalls.on_new.tries, 1) - lost[0] / std::max(stalls.on_old.tries, 1);
  weigh_stalls(stalls);
  return stalls;
}

// Holds each new arm against the old arms before and after it, and gives the number that have both.
int assign_weights(Points& points) {
  const auto is_old = [](const Point& point) { return !point.is_new; };
  int brackets = 0;
  for (auto point = points.begin(); point != points.end(); ++point) {
    const auto after = std::find_if(point, points.end(), is_old);
    const auto before = std::find_if(std::make_reverse_iterator(point), points.rend(), is_old);
    if (!point->is_new || after == points.end() || before == points.rend()) continue;
    if (before->resumes != after->resumes) continue;
    const double share = (point->position - before->position) / (after->position - before->position);
    point->weight = 1;
    before->weight += 1 - share;
    after->weight += share;
    ++brackets;
  }
  for (auto& point : points) point.weight /= std::max(brackets, 1);
  return brackets;
}

struct Fit {
  double log_likelihood = 0;
  double delta_variance = 0;
  std::map<int, double> residuals;
};

// Restricted likelihood of: level = start + slope * position + delta * is_new + random walk + noise.
// `wander` is the walk's variance per arm over the noise's. A Kalman filter turns it into plain least
// squares.
Fit fit_drift(const Points& points, double wander) {
  using Row = std::array<double, 3>;  // is_new, position, level
  const auto row_of = [](const Point& point) {
    return Row{point.is_new ? 1.0 : 0.0, point.position, point.level};
  };
  std::vector<std::pair<int, Row>> rows;  // by launch
  std::array<Row, 3> sums{};
  Row state = row_of(points[0]);
  double uncertainty = 1;
  double log_determinant = 0;
  double running_weight = 0;
  double weight = square(points[0].weight);
  for (std::size_t i = 1; i < points.size(); ++i) {
    const double walked = wander * (points[i].position - points[i - 1].position);
    running_weight += points[i - 1].is_new ? points[i - 1].weight : -points[i - 1].weight;
    weight += square(points[i].weight) + walked * square(running_weight);
    // After a gap the level starts afresh, which costs a degree of freedom.
    if (points[i].resumes != points[i - 1].resumes) {
      state = row_of(points[i]);
      uncertainty = 1;
      continue;
    }
    const double total = uncertainty + walked + 1;
    uncertainty = 1 - 1 / total;
    log_determinant += std::log(total);
    Row row = row_of(points[i]);
    for (std::size_t k = 0; k < 3; ++k) {
      const double surprise = row[k] - state[k];
      state[k] += uncertainty * surprise;
      row[k] = surprise / std::sqrt(total);
    }
    for (std::size_t j = 0; j < 3; ++j) {
      for (std::size_t k = 0; k < 3; ++k) sums[j][k] += row[j] * row[k];
    }
    rows.emplace_back(points[i].launch, row);
  }
  const double determinant = sums[0][0] * sums[1][1] - square(sums[0][1]);
  const double delta = (sums[1][1] * sums[0][2] - sums[0][1] * sums[1][2]) / determinant;
  const double slope = (sums[0][0] * sums[1][2] - sums[0][1] * sums[0][2]) / determinant;

  Fit fit;
  double squares = 1e-18;  // a simulated server can be exact
  for (const auto& [launch, row] : rows) {
    const double residual = row[2] - delta * row[0] - slope * row[1];
    fit.residuals[launch] = residual;
    squares += square(residual);
  }
  const auto freedom = static_cast<double>(rows.size() - 2);
  fit.log_likelihood = -(log_determinant + std::log(determinant) + freedom * std::log(squares)) / 2;
  fit.delta_variance = weight * squares / freedom;
  return fit;
}

// Few arms cannot tell noise from a wandering drift, so each reading counts by how well it fits.
void measure_spread(const Points& points, Evidence& evidence) {
  constexpr std::array<std::pair<double, double>, 4> k_wander_priors = {{{0, 2}, {0.3, 1}, {1, 1}, {4, 1}}};
  std::vector<Fit> fits;
  double best = -HUGE_VAL;
  for (const auto& [wander, prior] : k_wander_priors) {
    Fit& fit = fits.emplace_back(fit_drift(points, wander));
    fit.log_likelihood += std::log(prior);
    best = std::max(best, fit.log_likelihood);
  }
  double total = 0;
  double variance = 0;
  for (auto& fit : fits) {
    const double belief = std::exp(fit.log_likelihood - best);
    total += belief;
    variance += belief * fit.delta_variance;
    if (fit.log_likelihood == best) evidence.residuals = std::move(fit.residuals);
  }
  evidence.spread = variance / total / evidence.weight;
  evidence.degrees_of_freedom = static_cast<double>(evidence.residuals.size()) - 2;
}

}  // namespace

Evidence bracketed_evidence(std::span<const ArmReadings> arms) {
  Evidence evidence;
  evidence.request_noise = request_noise(arms);
  evidence.has_lone_requests = !arms.empty() && arms.front().request_noise;
  evidence.stalls = find_stalls(arms, evidence.request_noise);
  const double trim = evidence.stalls.counted ? HUGE_VAL : evidence.request_noise;
  Points points;
  for (const auto& arm : arms) {
    points.push_back({arm.launch, arm.position, arm.is_new, level_of(arm, trim),
                      std::max(square(evidence.request_noise), arm.text_variance) /
                          static_cast<double>(arm.readings.size()),
                      arm.resumes});
  }
  const Points all = points;
  evidence.set_aside = set_outliers_aside(points);
  evidence.brackets = assign_weights(points);
  // Among many candidates, the arm at either end may be the only one that closes this one's bracket.
  if (evidence.brackets == 0) {
    points = all;
    evidence.set_aside.clear();
    evidence.brackets = assign_weights(points);
  }
  if (evidence.brackets == 0) return evidence;

  std::array<int, 2> slow{};
  for (const auto& arm : arms)
    slow.at(arm.is_new ? 1 : 0) +=
        evidence.set_aside.contains(arm.launch) && evidence.set_aside[arm.launch] < 0 ? 1 : 0;
  evidence.unsteady = is_unsteady(evidence.stalls, slow[0], slow[1], evidence.brackets);
  std::array<double, 2> rates{};
  for (const auto& point : points) {
    rates.at(point.is_new ? 1 : 0) += point.weight * std::exp(point.level);
    evidence.weight += square(point.weight);
    evidence.floor += square(point.weight) * point.floor;
  }
  evidence.floor /= evidence.weight;
  evidence.old_level = std::log(rates[0]);
  evidence.new_level = std::log(rates[1]);
  std::vector<double> around;
  for (const auto& point : points) {
    if (!point.is_new && point.weight > 0) around.push_back(point.level);
  }
  evidence.drift = std::abs(around[1] - around[0]);
  if (evidence.brackets > 1) measure_spread(points, evidence);
  return evidence;
}

}  // namespace bracket
