#include "judge/ranking.hpp"

#include <cmath>
#include <numbers>

namespace bracket {
namespace {

// A side's gains over the baseline, one for each column.
struct Entrant {
  Standing standing;
  std::vector<Gain> gains;
  std::vector<bool> decides;
  Gain request;  // over all workloads
};

// 1 when `a` is clearly the better, -1 when `b` is, and 0 when they cannot be told apart.
int compare(const Gain& a, const Gain& b, double margin) {
  const double lead = a.estimate - b.estimate;
  if (std::abs(lead) <= std::max(std::hypot(a.alarm_width, b.alarm_width), margin)) return 0;
  return lead > 0 ? 1 : -1;
}

bool beats(const Entrant& a, const Entrant& b, double margin) {
  bool wins = false;
  bool loses = false;
  for (std::size_t i = 0; i < a.gains.size(); ++i) {
    if (!a.decides[i] || !b.decides[i]) continue;
    wins |= compare(a.gains[i], b.gains[i], margin) > 0;
    loses |= compare(a.gains[i], b.gains[i], margin) < 0;
  }
  // The whole request must agree, so that no three sides can beat each other in a ring.
  if (wins && !loses) return a.request.estimate > b.request.estimate;
  return wins && compare(a.request, b.request, margin) > 0;
}

std::string obstacle(const Run& run, const std::string& model, const std::string& side,
                     const std::vector<const Cell*>& own, std::size_t columns) {
  if (std::string reason = failure_reason(run, side, model); !reason.empty()) return reason;
  if (!own.empty() && own.back()->workload.is_natural && !own.back()->unranked_because.empty())
    return own.back()->unranked_because;
  for (const Cell* cell : own) {
    if (!cell->unranked_because.empty()) return cell->unranked_because;
    if (!cell->gain)
      return fmt::format("it has no {} for {}", cell->new_value ? "complete bracket" : "valid sample",
                         cell->workload.name);
  }
  return own.size() < columns || own.empty() ? "it was not measured" : "";
}

Entrant entrant_of(Standing standing, const std::vector<const Cell*>& own) {
  Entrant entrant{std::move(standing)};
  std::vector<double> estimates;
  std::vector<double> widths;
  // With drafting, only natural replies say how long a request takes. Alone, they are about decode.
  const bool has_sessions = has(mapped(own, &Cell::metric), Metric::conversation);
  const bool is_natural = !has_sessions && own.back()->workload.is_natural;
  const bool has_plain_requests = std::ranges::any_of(
      own, [](const Cell* it) { return it->metric == Metric::request && !it->workload.is_natural; });
  // The user's own traffic says it best of all.
  const Metric overall = has_sessions         ? Metric::conversation
                         : has_plain_requests ? Metric::request
                         : is_natural         ? Metric::decode
                                              : Metric::latency;
  for (const Cell* cell : own) {
    entrant.standing.places.push_back({cell->workload, cell->metric, *cell->new_value, *cell->delta_pct});
    entrant.gains.push_back(*cell->gain);
    entrant.decides.push_back(cell->gated);
    if (cell->metric != overall || cell->workload.is_natural != is_natural) continue;
    estimates.push_back(cell->gain->estimate);
    widths.push_back(cell->gain->alarm_width);
  }
  entrant.request = {.estimate = mean(estimates), .alarm_width = mean(widths)};
  return entrant;
}

// The machine drifts, so each side's figure is put on the baseline's scale, where the figures can be
// compared.
Entrant add_baseline(std::vector<Entrant>& entrants, const std::string& label) {
  Entrant baseline{entrants.front().standing, std::vector<Gain>(entrants.front().gains.size()),
                   entrants.front().decides};
  baseline.standing.side = label;
  for (std::size_t i = 0; i < baseline.gains.size(); ++i) {
    const auto levels = mapped(entrants, [&](const Entrant& it) {
      return it.standing.places[i].value / (1 + it.standing.places[i].delta_pct / 100);
    });
    Place& place = baseline.standing.places[i];
    place.value = mean(levels);
    place.delta_pct = 0;
    for (auto& it : entrants)
      it.standing.places[i].value = place.value * (1 + it.standing.places[i].delta_pct / 100);
  }
  return baseline;
}

void rank(Entrant& entrant, const std::vector<Entrant>& all, double margin) {
  Standing& standing = entrant.standing;
  standing.rank = 1;
  for (auto& place : standing.places) place.rank = 1;
  for (const auto& other : all) {
    if (&other == &entrant) continue;
    if (beats(other, entrant, margin))
      ++*standing.rank;
    else if (!beats(entrant, other, margin))
      standing.tied_with.push_back(other.standing.side);
    for (std::size_t i = 0; i < entrant.gains.size(); ++i) {
      const int order = compare(other.gains[i], entrant.gains[i], margin);
      standing.places[i].rank += order > 0 ? 1 : 0;
      standing.places[i].tied |= order == 0;
    }
  }
}

// A wide interval ties with everything, and must not lift a side above one that measured better.
void keep_in_order(std::vector<std::pair<double, int*>> ranks) {
  std::ranges::stable_sort(ranks, [](const auto& a, const auto& b) { return a.first > b.first; });
  for (std::size_t i = 1; i < ranks.size(); ++i)
    *ranks[i].second = std::max(*ranks[i].second, *ranks[i - 1].second);
}

void rank_all(std::vector<Entrant>& entrants, double margin) {
  std::vector<std::pair<double, int*>> overall;
  std::vector<std::vector<std::pair<double, int*>>> by_column(entrants.front().gains.size());
  for (auto& entrant : entrants) {
    rank(entrant, entrants, margin);
    Standing& standing = entrant.standing;
    standing.is_beaten = standing.rank > 1;
    overall.emplace_back(entrant.request.estimate, &standing.rank.value());
    for (std::size_t i = 0; i < by_column.size(); ++i)
      by_column[i].emplace_back(entrant.gains[i].estimate, &standing.places[i].rank);
  }
  keep_in_order(overall);
  for (const auto& column : by_column) keep_in_order(column);
}

}  // namespace

std::vector<Standing> rank_sides(const Run& run, const std::string& model, const std::vector<Cell>& cells) {
  const Plan& plan = run.plan();
  // What no side could measure does not count against any.
  std::vector<std::pair<Workload, Metric>> columns;
  for (const auto& cell : cells) {
    if (cell.gain && cell.metric != Metric::ttft && cell.metric != Metric::tpot &&
        cell.metric != Metric::latency_p90 && !cell.workload.is_part())
      add_once(columns, std::pair(cell.workload, cell.metric));
  }
  std::map<std::string, std::vector<const Cell*>> by_side;
  for (const auto& cell : cells) {
    if (has(columns, std::pair(cell.workload, cell.metric))) by_side[cell.side].push_back(&cell);
  }
  std::vector<Entrant> entrants;
  std::vector<Standing> unranked;
  for (std::size_t i = 1; i < plan.sides.size(); ++i) {
    const std::string& side = plan.sides[i].label;
    Standing standing{
        .model = model, .side = side, .reason = obstacle(run, model, side, by_side[side], columns.size())};
    if (standing.reason.empty())
      entrants.push_back(entrant_of(standing, by_side[side]));
    else
      unranked.push_back(standing);
  }
  if (entrants.empty()) return unranked;
  entrants.insert(entrants.begin(), add_baseline(entrants, plan.baseline().label));
  rank_all(entrants, std::log1p(plan.margin_pct / 100));
  std::ranges::stable_sort(entrants, [](const Entrant& a, const Entrant& b) {
    return std::pair(a.standing.rank, b.request.estimate) < std::pair(b.standing.rank, a.request.estimate);
  });
  auto standings = mapped(entrants, &Entrant::standing);
  append(standings, unranked);
  return standings;
}

Strings contenders(const std::vector<Standing>& standings, const Plan& plan) {
  Strings first;
  for (const auto& standing : standings) {
    if (standing.rank && !standing.is_beaten) first.push_back(standing.side);
  }
  if (first.size() < 2) return {};
  std::erase(first, plan.baseline().label);
  return first;
}

bool is_fine_enough_to_rank(const Cell& cell, const Plan& plan) {
  return cell.gain && cell.gain->alarm_width * std::numbers::sqrt2 <= std::log1p(plan.margin_pct / 100);
}

std::string failure_reason(const Run& run, const std::string& side, const std::string& model) {
  const Launch* failure = first_failure(run, side, model);
  if (failure == nullptr) return "";
  return fmt::format("{}: it {}",
                     failure->end->ending == Ending::failed_to_start ? "does not start" : "failed",
                     failure->end->detail);
}

}  // namespace bracket
