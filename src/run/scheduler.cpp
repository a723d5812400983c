#include "run/scheduler.hpp"

#include <cmath>

#include "analysis/costs.hpp"
#include "analysis/speed_cells.hpp"
#include "analysis/statistics.hpp"
#include "run/fit.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

constexpr int k_most_repetitions = 12;

std::vector<std::string> working_candidates(const Run& run, const std::string& model) {
  std::vector<std::string> labels;
  for (std::size_t i = 1; i < run.plan().sides.size(); ++i) {
    const std::string& label = run.plan().sides[i].label;
    if (find_service(run, label, model) != nullptr && first_failure(run, label, model) == nullptr)
      labels.push_back(label);
  }
  return labels;
}

bool can_go_on(const Run& run, const std::string& model) {
  const std::string& baseline = run.plan().baseline().label;
  return find_service(run, baseline, model) != nullptr && first_failure(run, baseline, model) == nullptr;
}

bool is_measurable(const Run& run, const std::string& model) {
  return can_go_on(run, model) && (!run.plan().compares() || !working_candidates(run, model).empty());
}

// Every side derives before any replays, so that all can replay the same text.
std::optional<LaunchStep> next_parser_launch(const Run& run, const std::string& model) {
  const Plan& plan = run.plan();
  if (!has(plan.checks, Check::parser)) return std::nullopt;
  for (const Purpose purpose : {Purpose::derive, Purpose::replay}) {
    std::vector<std::string> sides;
    for (const auto& side : plan.sides) {
      const bool is_able = purpose == Purpose::derive
                               ? !plan.loads_models() || has_served(run, side.label, model)
                               : find_derivation(run, side.label, model) != nullptr;
      if (!side.url && is_able) sides.push_back(side.label);
    }
    if (sides.empty() || (plan.compares() && (sides.size() < 2 || sides[0] != plan.baseline().label)))
      return std::nullopt;
    if (const std::size_t done = launches_of(run, model, purpose).size(); done < sides.size())
      return LaunchStep{purpose, model, {sides[done]}};
  }
  return std::nullopt;
}

// Every side is tried with every model before anything is timed.
std::optional<Step> next_preparation(const Run& run) {
  const Plan& plan = run.plan();
  for (const auto& model : plan.models) {
    const std::size_t tried = launches_of(run, model.label, Purpose::preflight).size();
    if (plan.loads_models() && tried < plan.sides.size())
      return LaunchStep{Purpose::preflight, model.label, {plan.sides[tried].label}};
  }
  for (const auto& model : plan.models) {
    if (auto step = next_parser_launch(run, model.label)) return step;
  }
  for (const auto& model : plan.models) {
    if (plan.checks.empty() || !plan.loads_models() || find_schedule(run, model.label) != nullptr ||
        !is_measurable(run, model.label))
      continue;
    const double share_s = (plan.budget_s - elapsed_s(run)) / static_cast<double>(plan.models.size());
    return fit_schedule(run, model.label, working_candidates(run, model.label), share_s);
  }
  return std::nullopt;
}

std::optional<LaunchStep> next_arm(const Run& run, const Bracket& bracket) {
  const auto arms = launches_of(run, bracket.model, Purpose::arm);
  const auto done = static_cast<std::size_t>(std::count_if(
      arms.begin(), arms.end(), [&](const Launch* arm) { return arm->bracket == bracket.number; }));
  const auto order = arm_order(run.plan(), bracket);
  if (run.plan().interleave)
    return done == 0 ? std::optional(LaunchStep{Purpose::arm, bracket.model, order}) : std::nullopt;
  if (done >= order.size()) return std::nullopt;
  return LaunchStep{Purpose::arm, bracket.model, {order[done]}};
}

// What a model has left of the budget is shared evenly with the models after it.
double deadline_s(const Run& run, std::size_t model_index) {
  const Plan& plan = run.plan();
  const double start_s = launches_of(run, plan.models[model_index].label, Purpose::arm).front()->started_s;
  const auto sharing =
      1 + std::count_if(plan.models.begin() + static_cast<std::ptrdiff_t>(model_index) + 1, plan.models.end(),
                        [&](const Model& model) { return find_schedule(run, model.label) != nullptr; });
  return start_s + (plan.budget_s - start_s) / static_cast<double>(sharing);
}

// A cell that no bracket has given a sample will not get one from another.
bool is_open(const SpeedCell& cell) {
  return cell.is_measured() && !cell.settled;
}

// Two-stage sampling: for a given time the variance is least at
// requests = (request noise / launch noise) * sqrt(cost of a launch / cost of a request).
int best_repetitions(const Run& run, const Bracket& bracket, const Workload& workload,
                     const std::vector<SpeedCell>& cells) {
  const std::string& side = run.plan().baseline().label;
  std::vector<double> ratios;
  for (const auto& cell : cells) {
    if (cell.workload == workload && is_open(cell))
      ratios.push_back(std::clamp(cell.noise_ratio.value_or(2), 1.0, 4.0));
  }
  const double request_s = std::max(request_cost_s(run, side, bracket.model, workload), 1e-6);
  const double best = mean(ratios) * std::sqrt(arm_overhead_s(run, side, bracket.model) / request_s);
  // Two is the least that shows request noise.
  return static_cast<int>(std::clamp(std::round(best), 2.0, static_cast<double>(k_most_repetitions)));
}

void keep_what_is_open(const Run& run, Bracket& next, double time_left_s) {
  const auto cells = speed_cells(run, next.model, CellsWanted::gated);
  const auto any_open = [&](auto is_its) {
    return std::any_of(cells.begin(), cells.end(), [&](const SpeedCell& cell) {
      return is_open(cell) && has(next.candidates, cell.side) && is_its(cell);
    });
  };
  std::erase_if(next.batches, [&](const Batch& batch) {
    return !any_open([&](const SpeedCell& cell) { return cell.workload == batch.workload; });
  });
  std::vector<std::string> open_sides;
  for (const auto& side : next.candidates) {
    if (any_open([&](const SpeedCell& cell) { return cell.side == side; })) open_sides.push_back(side);
  }
  next.candidates = open_sides;
  if (run.plan().speed.repetitions_given || run.plan().interleave) return;

  // More brackets beat longer arms when few will fit.
  for (auto& batch : next.batches) batch.repetitions = best_repetitions(run, next, batch.workload, cells);
  const double affordable_s = time_left_s / std::max(6 - next.number, 1);
  for (int most = k_most_repetitions - 1; most >= 2 && bracket_cost_s(run, next) > affordable_s; --most) {
    for (auto& batch : next.batches) batch.repetitions = std::min(batch.repetitions, most);
  }
}

std::optional<Bracket> next_bracket(const Run& run, const Bracket& last, std::size_t model_index) {
  const Plan& plan = run.plan();
  Bracket next = last;
  ++next.number;
  const auto working = working_candidates(run, last.model);
  std::erase_if(next.candidates, [&](const std::string& side) { return !has(working, side); });
  if (next.candidates.empty()) return std::nullopt;
  if (plan.brackets) return next.number <= *plan.brackets ? std::optional(next) : std::nullopt;

  const double time_left_s = deadline_s(run, model_index) - elapsed_s(run);
  keep_what_is_open(run, next, time_left_s);
  if (next.batches.empty() || next.candidates.empty() || bracket_cost_s(run, next) > time_left_s)
    return std::nullopt;
  return next;
}

std::optional<Step> next_measurement(const Run& run, std::size_t model_index) {
  const std::string& model = run.plan().models[model_index].label;
  const Schedule* schedule = find_schedule(run, model);
  if (schedule == nullptr || !can_go_on(run, model)) return std::nullopt;
  if (schedule->batches.empty() && run.manifest.tool_cases == 0) return std::nullopt;
  const Bracket* last = last_bracket(run, model);
  if (last == nullptr) return Bracket{model, 1, working_candidates(run, model), schedule->batches};
  if (auto arm = next_arm(run, *last)) return arm;
  return next_bracket(run, *last, model_index);
}

}  // namespace

std::optional<Step> next_step(const Run& run) {
  // Models are measured one after another, and one that has been left is not taken up again.
  std::size_t first = 0;
  if (run.brackets.empty()) {
    if (auto step = next_preparation(run)) return step;
  } else {
    while (run.plan().models[first].label != run.brackets.back().model) ++first;
  }
  for (std::size_t i = first; i < run.plan().models.size(); ++i) {
    if (auto step = next_measurement(run, i)) return step;
  }
  return std::nullopt;
}

}  // namespace bracket
