#include "judge/cells.hpp"

#include <cmath>

#include "harness/budget.hpp"

namespace bracket {
namespace {

struct Series : CellSource {
  std::vector<ArmReadings> arms;
  int last_bracket = 0;
};

double shown(const Cell& cell, double log_rate) {
  return std::exp(cell.higher_is_better ? log_rate : -log_rate);
}

double shown_pct(const Cell& cell, double log_change) {
  return 100 * (shown(cell, log_change) - 1);
}

void collect(Series& series, const Run& run, const std::vector<const Launch*>& arms) {
  for (std::size_t position = 0; position < arms.size(); ++position) {
    const Launch& launch = *arms[position];
    ArmReadings arm{launch.id, launch.bracket, static_cast<double>(position),
                    launch.side == series.cell.side};
    if ((!arm.is_new && launch.side != run.plan().baseline().label) ||
        launch.is_interleaved != series.cell.is_interleaved)
      continue;
    // Interleaved, the baseline counts only where it was up together with this candidate.
    const auto is_partner = [&](std::size_t at) {
      return at < arms.size() && arms[at]->group == launch.group && arms[at]->side == series.cell.side;
    };
    if (!arm.is_new && launch.is_interleaved && !is_partner(position - 1) && !is_partner(position + 1))
      continue;
    arm.readings = series.readings(launch.id);
    arm.resumes = resumes_before(run, launch.id);
    arm.text_variance = series.text_variance / 2;
    arm.request_noise = series.request_noise;
    if (arm.readings.empty()) continue;
    if (arm.is_new) series.last_bracket = arm.bracket;
    series.arms.push_back(std::move(arm));
  }
  if (series.last_bracket == 0) return;
  // The old side may have gone on for the sake of another candidate.
  std::erase_if(series.arms, [&](const ArmReadings& arm) { return arm.bracket > series.last_bracket; });
  if (series.cell.is_interleaved) return;
  // Old arms around other candidates would vouch for a steadiness that this one's few arms have not shown.
  std::vector<ArmReadings> near;
  const auto is_new = [&](std::size_t at) { return at < series.arms.size() && series.arms[at].is_new; };
  for (std::size_t i = 0; i < series.arms.size(); ++i) {
    if (run.plan().sides.size() == 2 || is_new(i - 1) || is_new(i) || is_new(i + 1))
      near.push_back(series.arms[i]);
  }
  series.arms = std::move(near);
}

Evidence evidence_until(const Series& series, int bracket) {
  const auto end =
      std::ranges::find_if(series.arms, [&](const ArmReadings& arm) { return arm.bracket > bracket; });
  const std::span<const ArmReadings> arms(series.arms.data(),
                                          static_cast<std::size_t>(end - series.arms.begin()));
  return series.cell.is_interleaved ? paired_evidence(arms) : bracketed_evidence(arms);
}

void describe_arms(Series& series) {
  Cell& cell = series.cell;
  const double noise = request_noise(series.arms);
  for (const auto& arm : series.arms)
    (arm.is_new ? cell.new_arms : cell.old_arms).push_back(shown(cell, level_of(arm, noise)));
  if (!cell.old_arms.empty()) cell.old_value = mean(cell.old_arms);
  if (!cell.new_arms.empty()) cell.new_value = mean(cell.new_arms);
  std::map<int, std::vector<double>> by_resumes;
  for (const auto& arm : series.arms) {
    if (!arm.is_new) by_resumes[arm.resumes].push_back(shown(cell, level_of(arm, noise)));
  }
  for (const auto& [resumes, levels] : by_resumes) {
    const auto [least, most] = std::ranges::minmax_element(levels);
    if (levels.size() > 1)
      cell.drift_pct = std::max(cell.drift_pct.value_or(0), 100 * (*most - *least) / mean(levels));
  }
}

void describe_decision(Cell& cell, const Evidence& evidence, const Decision& decision) {
  cell.old_value = shown(cell, evidence.old_level);
  cell.new_value = shown(cell, evidence.new_level);
  cell.delta_pct = shown_pct(cell, evidence.delta());
  cell.interval_pct = {shown_pct(cell, evidence.delta() - decision.half_width),
                       shown_pct(cell, evidence.delta() + decision.half_width)};
  std::sort(cell.interval_pct->begin(), cell.interval_pct->end());
  if (cell.drift_pct) cell.within_drift = std::abs(*cell.delta_pct) <= *cell.drift_pct + 1e-9;
  cell.verdict = decision.verdict;
  cell.settled = decision.settled;
  cell.brackets = evidence.brackets;
  for (const auto& [launch, offset] : evidence.set_aside) cell.set_aside[launch] = shown_pct(cell, offset);
  cell.stalls = evidence.stalls;
  cell.unsteady = evidence.unsteady;
  cell.leans = decision.leans;
  cell.detectable_pct = std::abs(shown_pct(cell, -decision.detectable));
  cell.gain = {evidence.delta(), decision.half_width, decision.alarm_width,
               decision.arm_noise * std::sqrt(evidence.weight)};
  cell.brackets_needed = decision.brackets_needed;
  cell.arm_noise = decision.arm_noise;
  cell.request_noise = evidence.request_noise;
  if (evidence.brackets > 2)
    cell.noise_ratio = std::max(evidence.request_noise, std::sqrt(evidence.floor)) /
                       std::sqrt(std::max(evidence.spread - evidence.floor, 1e-12));
}

std::vector<const Check*> timed_checks(const CheckList& checks, const Schedule& schedule) {
  return filtered(checks.in_report_order(), [&](const Check* check) {
    return std::ranges::any_of(schedule.batches,
                               [&](const Batch& it) { return it.workload.check == check->name; });
  });
}

int count_gated_cells(const CheckList& checks, const Run& run) {
  int cells = 0;
  for (const auto& schedule : run.schedules) {
    if (schedule.first_bracket > 1) continue;  // a model counts once
    for (const Check* check : timed_checks(checks, schedule)) {
      for (const auto& side : run.plan().judged_sides())
        cells += check->timed->gated_cells(run, schedule.model, side);
    }
  }
  return cells;
}

// Only cells with the same kind of noise can lend it to each other.
bool can_lend(const CheckList& checks, const Cell& peer, const Cell& cell) {
  return peer.workload.check == cell.workload.check && peer.is_interleaved == cell.is_interleaved &&
         checks.named(cell.workload.check).timed->shares_noise(peer, cell);
}

void judge(std::vector<Series>& all, const CheckList& checks, const Rules& rules) {
  std::vector<int> looks;
  for (const auto& series : all) add_once(looks, series.last_bracket);
  for (const int look : looks) {
    const auto evidence = mapped(all, [&](const Series& it) { return evidence_until(it, look); });
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i].last_bracket != look || evidence[i].brackets == 0) continue;
      std::vector<const Evidence*> peers;
      for (std::size_t j = 0; j < all.size(); ++j) {
        if (j != i && can_lend(checks, all[j].cell, all[i].cell) && evidence[j].brackets > 0)
          peers.push_back(&evidence[j]);
      }
      Rules own = rules;
      own.gated_cells *= all[i].sharing;
      own.assumed_noise = std::max(rules.assumed_noise, all[i].least_noise);
      describe_decision(all[i].cell, evidence[i], decide(evidence[i], peers, own));
    }
  }
}

// Whether short requests decide for it, on a host too noisy for more.
bool is_excused(const Cell& cell, const Plan& plan) {
  constexpr double k_rough_margins = 5;
  const bool is_close_enough = cell.leans >= 0 && !cell.unsteady && cell.brackets > 1 &&
                               cell.worst_loss_pct() <= k_rough_margins * plan.margin_pct;
  return cell.verdict == CellVerdict::inconclusive && (cell.was_left || (cell.is_rough && is_close_enough));
}

}  // namespace

std::vector<Cell> cells_of(const CheckList& checks, const Run& run, const std::string& model,
                           CellsWanted wanted) {
  const Plan& plan = run.plan();
  const Schedule* schedule = find_schedule(run, model);
  if (schedule == nullptr) return {};
  const auto arms = launches_of(run, model, Purpose::arm);
  const auto sides =
      filtered(plan.judged_sides(), [&](const std::string& it) { return has_served(run, it, model); });
  std::map<std::string, std::vector<Series>> by_side;
  for (const Check* check : timed_checks(checks, *schedule)) {
    for (CellSource& source : check->timed->cells(run, model, sides)) {
      if (wanted == CellsWanted::gated && !source.cell.must_be_decided()) continue;
      source.cell.model = model;
      source.cell.was_left = std::ranges::none_of(
          schedule->batches, [&](const Batch& it) { return source.cell.workload.covers(it.workload); });
      source.cell.is_interleaved = interleaves(run, model) && !source.cell.was_left;
      std::vector<Series>& own = by_side[source.cell.side];
      collect(own.emplace_back(Series{std::move(source)}), run, arms);
      describe_arms(own.back());
    }
  }
  const Rules rules{.margin_pct = plan.margin_pct,
                    .gated_cells = count_gated_cells(checks, run),
                    .looks_again = !plan.brackets,
                    .trusts_agreement = loading_left_one_bracket(run, model)};
  std::vector<Cell> cells;
  for (const auto& side : sides) {
    if (plan.compares()) judge(by_side[side], checks, rules);
    for (auto& series : by_side[side]) {
      Cell& cell = cells.emplace_back(std::move(series.cell));
      if (is_excused(cell, plan)) cell.gated = cell.shows_hidden_time = false;
    }
  }
  return cells;
}

}  // namespace bracket
