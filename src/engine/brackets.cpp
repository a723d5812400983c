#include "engine/brackets.hpp"

#include <cmath>

#include "data/sample.hpp"
#include "engine/schedules.hpp"
#include "harness/budget.hpp"
#include "harness/offload.hpp"
#include "harness/prompt_settings.hpp"
#include "judge/cells.hpp"
#include "judge/ranking.hpp"
#include "judge/suspects.hpp"

namespace bracket {
namespace {

constexpr int k_most_repetitions = 12;

// With so few requests a cell may lack a sample by a stray error. Later it will not get one.
bool may_get_a_sample(const Run& run, const Cell& cell) {
  const auto failed =
      std::ranges::count_if(records_of<Sample>(run, cell.side, cell.model), [&](const Sample* it) {
        return cell.workload.covers(it->workload) &&
               (it->validity == Validity::failed || it->validity == Validity::incomplete);
      });
  return cell.old_value && failed > 0 && failed < k_telling_failures;
}

// One launch may have found the GPU taken, and in one round the same side has had the pick of the memory.
bool may_be_crowding(const Run& run, const Cell& cell) {
  if (cell.brackets != 1 || cell.verdict == CellVerdict::no_loss) return false;
  return cell.is_interleaved ||
         has_less_on_gpu(fullest_offload(run, cell.side, cell.model),
                         fullest_offload(run, run.plan().baseline().label, cell.model));
}

// The cells that another bracket should measure.
std::vector<Cell> open_cells(const Run& run, const std::string& model, const std::vector<Cell>& cells) {
  const Plan& plan = run.plan();
  const auto wanted =
      plan.ranks ? contenders(rank_sides(run, model, cells), plan) : working_candidates(run, model);
  // A proven loss has settled the verdict. A lone candidate's report is all that the run is for, so its other
  // cells get some more brackets.
  constexpr int k_brackets_after_loss = 8;
  const int done = last_bracket(run, model)->number - find_schedule(run, model)->first_bracket + 1;
  Strings losers;
  for (const auto& cell : cells) {
    if (!plan.ranks && cell.verdict == CellVerdict::slower &&
        (plan.sides.size() > 2 || done >= k_brackets_after_loss))
      losers.push_back(cell.side);
  }
  return filtered(cells, [&](const Cell& cell) {
    return cell.must_be_decided() && !cell.was_left && (cell.is_measured() || may_get_a_sample(run, cell)) &&
           has(wanted, cell.side) && !has(losers, cell.side) &&
           !(plan.ranks ? is_fine_enough_to_rank(cell, plan) : cell.settled && !may_be_crowding(run, cell));
  });
}

// Two is the least that shows request noise. A workload that began with one borrows that.
int fewest_repetitions(const Run& run, const std::string& model, const Workload& workload) {
  const Batch* first = find_or_null(find_schedule(run, model)->batches,
                                    [&](const Batch& it) { return it.workload == workload; });
  return std::min(first->repetitions, 2);
}

// Two-stage sampling: for a given time the variance is least at
// requests = (request noise / launch noise) * sqrt(cost of a launch / cost of a request).
int best_repetitions(const CheckList& checks, const Run& run, const std::string& model,
                     const Workload& workload, const std::vector<Cell>& cells) {
  constexpr double k_usual_ratio = 1.5;
  constexpr double k_steady_request = 0.003;  // a second one would then add nothing
  const std::string& side = run.plan().baseline().label;
  const bool is_steady =
      std::ranges::all_of(cells, [&](const Cell& it) { return it.request_noise < k_steady_request; });
  std::vector<double> ratios;
  for (const auto& cell : cells) {
    if (cell.workload == workload)
      ratios.push_back(std::clamp(cell.noise_ratio.value_or(is_steady ? 1 : k_usual_ratio), 1.0, 4.0));
  }
  const double request_s =
      std::max(checks.named(workload.check).timed->cost_s(run, side, model, workload), 1e-6);
  const double best = mean(ratios) * std::sqrt(arm_overhead_s(run, side, model) / request_s);
  return std::max(static_cast<int>(std::min(is_steady ? best : std::round(best), 1.0 * k_most_repetitions)),
                  is_steady ? 1 : fewest_repetitions(run, model, workload));
}

void keep_what_is_open(Bracket& next, const std::vector<Cell>& cells) {
  std::erase_if(next.batches, [&](const Batch& batch) {
    return std::ranges::none_of(cells,
                                [&](const Cell& cell) { return cell.workload.covers(batch.workload); });
  });
  std::erase_if(next.candidates, [&](const std::string& side) {
    return std::ranges::none_of(cells, [&](const Cell& cell) { return cell.side == side; });
  });
}

void adapt_repetitions(const CheckList& checks, const Run& run, Bracket& next, const std::vector<Cell>& cells,
                       double time_left_s) {
  if (run.plan().checks(next.model).settings.get<PromptSettings>().repetitions_given ||
      interleaves(run, next.model))
    return;
  for (auto& batch : next.batches) {
    if (checks.named(batch.workload.check).timed->adapts_repetitions)
      batch.repetitions = best_repetitions(checks, run, next.model, batch.workload, cells);
  }
  // More brackets beat longer arms when few will fit.
  const double affordable_s = time_left_s / std::max(6 - next.number, 1);
  for (int most = k_most_repetitions - 1; most >= 1 && bracket_cost_s(checks, run, next) > affordable_s;
       --most) {
    for (auto& batch : next.batches)
      batch.repetitions =
          std::min(batch.repetitions, std::max(most, fewest_repetitions(run, next.model, batch.workload)));
  }
  // Nothing passes without a second bracket, and the first has shown the noise of a request.
  if (next.number > 2 || bracket_cost_s(checks, run, next) <= time_left_s) return;
  for (auto& batch : next.batches) {
    if (checks.named(batch.workload.check).timed->adapts_repetitions) batch.repetitions = 1;
  }
}

// Failures that are waiting to be tried again have a claim on it too, though not ahead of a second bracket.
double time_left_s(const CheckList& checks, const Run& run, const Bracket& next) {
  const bool has_suspects = next.number > 2 && !find_suspects(checks, run, next.model).empty();
  return deadline_s(run, next.model) - elapsed_s(run) - (has_suspects ? retry_allowance_s(run.plan()) : 0);
}

}  // namespace

std::optional<std::variant<Bracket, Schedule>> after_bracket(const CheckList& checks, const Run& run,
                                                             const Bracket& last) {
  const Plan& plan = run.plan();
  Bracket next{last.model,
               last.number + 1,
               working_candidates(run, last.model),
               find_schedule(run, last.model)->batches,
               false,
               last.interleaves};
  if (next.candidates.empty()) return std::nullopt;
  const int last_arm = launches_of(run, last.model, Purpose::arm).back()->id;
  next.follows_gap = resumes_before(run, last_arm) < std::ssize(run.resumptions);
  if (plan.brackets) return next.number <= *plan.brackets ? std::optional(next) : std::nullopt;

  const auto open = open_cells(
      run, next.model, cells_of(checks, run, next.model, plan.ranks ? CellsWanted::all : CellsWanted::gated));
  keep_what_is_open(next, open);
  if (next.batches.empty() || next.candidates.empty()) return std::nullopt;
  const double left_s = time_left_s(checks, run, next);
  adapt_repetitions(checks, run, next, open, left_s);
  if (auto schedule = interleaved_schedule(checks, run, next, open, left_s)) return *schedule;
  if (bracket_cost_s(checks, run, next) > left_s) return std::nullopt;
  return next;
}

}  // namespace bracket
