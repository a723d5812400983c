#include "run/scheduler.hpp"

#include <climits>
#include <cmath>

#include "check/confirm/suspects.hpp"
#include "check/costs.hpp"
#include "check/prompt_settings.hpp"
#include "model/order.hpp"
#include "model/sample.hpp"
#include "verdict/cells.hpp"
#include "verdict/ranking.hpp"

namespace bracket {
namespace {

constexpr int k_most_repetitions = 12;
constexpr int k_brackets_to_fit = 3;

Strings working_candidates(const Run& run, const std::string& model) {
  Strings labels;
  for (std::size_t i = 1; i < run.plan().sides.size(); ++i) {
    const std::string& label = run.plan().sides[i].label;
    if (find_server_info(run, label, model) != nullptr && first_failure(run, label, model) == nullptr)
      labels.push_back(label);
  }
  return labels;
}

bool can_go_on(const Run& run, const std::string& model) {
  const std::string& baseline = run.plan().baseline().label;
  return find_server_info(run, baseline, model) != nullptr && first_failure(run, baseline, model) == nullptr;
}

bool is_measurable(const Run& run, const std::string& model) {
  return can_go_on(run, model) && (!run.plan().compares() || !working_candidates(run, model).empty());
}

// Every side derives before any replays, so that all can replay the same text.
std::optional<LaunchStep> next_scripted_launch(const Run& run, const std::string& model) {
  const Plan& plan = run.plan();
  const CheckPlan& checks = plan.checks(model);
  if (!checks.needs.scripted_model) return std::nullopt;
  for (const Purpose purpose : {Purpose::derive, Purpose::replay}) {
    Strings sides;
    for (const auto& side : plan.sides) {
      const bool is_able = purpose == Purpose::derive
                               ? !checks.loads_model() || has_served(run, side.label, model)
                               : first_record<Derivation>(run, side.label, model) != nullptr;
      if (side.is_local() && is_able) sides.push_back(side.label);
    }
    if (sides.empty() || (plan.compares() && (sides.size() < 2 || sides[0] != plan.baseline().label)))
      return std::nullopt;
    if (const std::size_t done = launches_of(run, model, purpose).size(); done < sides.size())
      return LaunchStep{purpose, model, {sides[done]}};
  }
  return std::nullopt;
}

// Each timed check fits itself around those that follow it in the report.
Schedule fit_schedule(const CheckList& checks, const Run& run, const std::string& model, double budget_s) {
  const Plan& plan = run.plan();
  const auto candidates = working_candidates(run, model);
  auto sides = candidates;
  sides.push_back(plan.baseline().label);
  const auto contexts = mapped(sides, [&](const std::string& side) {
    const int context = find_server_info(run, side, model)->context;
    return context > 0 ? context : INT_MAX;
  });
  Fitting fitting{checks,
                  run,
                  {model, 1, candidates},
                  {model},
                  std::ranges::min(contexts),
                  std::ranges::max(contexts),
                  plan.brackets.value_or(plan.compares() ? k_brackets_to_fit : 1),
                  budget_s};
  const auto own = checks.in_report_order(&plan.checks(model));
  std::for_each(own.rbegin(), own.rend(), [&](const Check* it) {
    if (it->timed) it->timed->fit(fitting);
  });
  Schedule& schedule = fitting.schedule;
  schedule.first_bracket_s = bracket_cost_s(checks, run, {model, 1, candidates, schedule.batches});
  schedule.next_bracket_s = bracket_cost_s(checks, run, {model, 2, candidates, schedule.batches});
  return schedule;
}

std::optional<LaunchStep> next_arm(const Run& run, const Bracket& bracket) {
  std::size_t done = 0;
  for (const Launch* arm : launches_of(run, bracket.model, Purpose::arm))
    done += arm->bracket == bracket.number && arm->group == arm->id ? 1 : 0;
  const auto groups = launch_order(run.plan(), bracket);
  if (done >= groups.size()) return std::nullopt;
  return LaunchStep{Purpose::arm, bracket.model, groups[done]};
}

std::optional<Step> next_of_cases_bracket(const Run& run, const Model& model) {
  if (!model.checks.needs.cases || !can_go_on(run, model.label)) return std::nullopt;
  if (const Bracket* pass = last_bracket(run, model.label)) return next_arm(run, *pass);
  if (!is_measurable(run, model.label)) return std::nullopt;
  return Bracket{model.label, k_cases_bracket, working_candidates(run, model.label)};
}

// Every side is tried with every model before anything is timed.
std::optional<Step> next_preparation(const CheckList& checks, const Run& run) {
  const Plan& plan = run.plan();
  for (const auto& model : plan.models) {
    const std::size_t tried = launches_of(run, model.label, Purpose::preflight).size();
    if (model.checks.loads_model() && tried < plan.sides.size())
      return LaunchStep{Purpose::preflight, model.label, {plan.sides[tried].label}};
  }
  for (const auto& model : plan.models) {
    if (auto step = next_scripted_launch(run, model.label)) return step;
  }
  for (const auto& model : plan.models) {
    if (auto step = has_cases_bracket(plan) ? next_of_cases_bracket(run, model) : std::nullopt) return step;
  }
  Strings left;
  for (const auto& model : plan.models) {
    const bool has_arms =
        model.checks.needs.timed_arms || (!has_cases_bracket(plan) && model.checks.needs.cases);
    if (has_arms && is_measurable(run, model.label)) left.push_back(model.label);
  }
  if (run.schedules.size() >= left.size()) return std::nullopt;
  const std::string& model = left[run.schedules.size()];
  const double share_s = (plan.budget_s - elapsed_s(run)) / static_cast<double>(left.size());
  return fit_schedule(checks, run, model, share_s);
}

// What a model has left of the budget is shared evenly with the models after it.
double deadline_s(const Run& run, std::size_t model_index) {
  const Plan& plan = run.plan();
  auto arms = launches_of(run, plan.models[model_index].label, Purpose::arm);
  std::erase_if(arms, [](const Launch* arm) { return arm->bracket == k_cases_bracket; });
  const double start_s = arms.front()->started_s;
  const auto sharing =
      1 + std::count_if(plan.models.begin() + static_cast<std::ptrdiff_t>(model_index) + 1, plan.models.end(),
                        [&](const Model& model) { return find_schedule(run, model.label) != nullptr; });
  return start_s + (plan.budget_s - start_s) / static_cast<double>(sharing);
}

// With so few requests a cell may lack a sample by a stray error. Later it will not get one.
bool may_get_a_sample(const Run& run, const Cell& cell) {
  constexpr int k_telling_failures = 3;
  const auto failed =
      std::ranges::count_if(records_of<Sample>(run, cell.side, cell.model), [&](const Sample* it) {
        return cell.workload.covers(it->workload) && it->validity == Validity::failed;
      });
  return cell.old_value && failed > 0 && failed < k_telling_failures;
}

// The cells that another bracket should measure.
std::vector<Cell> open_cells(const CheckList& checks, const Run& run, const std::string& model) {
  const Plan& plan = run.plan();
  const auto cells = cells_of(checks, run, model, plan.ranks ? CellsWanted::all : CellsWanted::gated);
  const auto wanted =
      plan.ranks ? contenders(rank_sides(run, model, cells), plan) : working_candidates(run, model);
  Strings losers;
  for (const auto& cell : cells) {
    // A lone candidate is measured to the end, since its report is all that the run is for.
    if (!plan.ranks && plan.sides.size() > 2 && cell.verdict == CellVerdict::slower)
      losers.push_back(cell.side);
  }
  return filtered(cells, [&](const Cell& cell) {
    return cell.must_be_decided() && (cell.is_measured() || may_get_a_sample(run, cell)) &&
           has(wanted, cell.side) && !has(losers, cell.side) &&
           !(plan.ranks ? is_fine_enough_to_rank(cell, plan) : cell.settled);
  });
}

// Two-stage sampling: for a given time the variance is least at
// requests = (request noise / launch noise) * sqrt(cost of a launch / cost of a request).
int best_repetitions(const CheckList& checks, const Run& run, const Bracket& bracket,
                     const Workload& workload, const std::vector<Cell>& cells) {
  const std::string& side = run.plan().baseline().label;
  std::vector<double> ratios;
  for (const auto& cell : cells) {
    if (cell.workload == workload) ratios.push_back(std::clamp(cell.noise_ratio.value_or(2), 1.0, 4.0));
  }
  const double request_s =
      std::max(checks.named(workload.check).timed->cost_s(run, side, bracket.model, workload), 1e-6);
  const double best = mean(ratios) * std::sqrt(arm_overhead_s(run, side, bracket.model) / request_s);
  // Two is the least that shows request noise.
  return static_cast<int>(std::clamp(std::round(best), 2.0, static_cast<double>(k_most_repetitions)));
}

void keep_what_is_open(const CheckList& checks, const Run& run, Bracket& next, double time_left_s) {
  const auto cells = open_cells(checks, run, next.model);
  std::erase_if(next.batches, [&](const Batch& batch) {
    return std::ranges::none_of(cells,
                                [&](const Cell& cell) { return cell.workload.covers(batch.workload); });
  });
  std::erase_if(next.candidates, [&](const std::string& side) {
    return std::ranges::none_of(cells, [&](const Cell& cell) { return cell.side == side; });
  });
  if (run.plan().checks(next.model).settings.get<PromptSettings>().repetitions_given || run.plan().interleave)
    return;

  // More brackets beat longer arms when few will fit.
  for (auto& batch : next.batches) {
    if (checks.named(batch.workload.check).timed->adapts_repetitions)
      batch.repetitions = best_repetitions(checks, run, next, batch.workload, cells);
  }
  const double affordable_s = time_left_s / std::max(6 - next.number, 1);
  for (int most = k_most_repetitions - 1; most >= 2 && bracket_cost_s(checks, run, next) > affordable_s;
       --most) {
    for (auto& batch : next.batches) batch.repetitions = std::min(batch.repetitions, most);
  }
}

std::optional<Bracket> next_bracket(const CheckList& checks, const Run& run, const Bracket& last,
                                    std::size_t model_index) {
  const Plan& plan = run.plan();
  Bracket next{last.model, last.number + 1, working_candidates(run, last.model),
               find_schedule(run, last.model)->batches};
  if (next.candidates.empty()) return std::nullopt;
  const int last_arm = launches_of(run, last.model, Purpose::arm).back()->id;
  next.follows_gap = resumes_before(run, last_arm) < std::ssize(run.resumptions);
  if (plan.brackets) return next.number <= *plan.brackets ? std::optional(next) : std::nullopt;

  const double time_left_s = deadline_s(run, model_index) - elapsed_s(run);
  keep_what_is_open(checks, run, next, time_left_s);
  if (next.batches.empty() || next.candidates.empty() || bracket_cost_s(checks, run, next) > time_left_s)
    return std::nullopt;
  return next;
}

std::optional<Step> next_measurement(const CheckList& checks, const Run& run, std::size_t model_index) {
  const std::string& model = run.plan().models[model_index].label;
  const Schedule* schedule = find_schedule(run, model);
  if (schedule == nullptr || !can_go_on(run, model)) return std::nullopt;
  if (!has_brackets(run.plan(), *schedule)) return std::nullopt;
  const Bracket* last = last_bracket(run, model);
  if (last == nullptr || last->number == k_cases_bracket)
    return Bracket{model, 1, working_candidates(run, model), schedule->batches};
  if (auto arm = next_arm(run, *last)) return arm;
  return next_bracket(checks, run, *last, model_index);
}

std::optional<LaunchStep> next_follow_up(const CheckList& checks, const Run& run, const std::string& model) {
  constexpr int k_most_follow_ups = 4;  // a side, in case a check gets nowhere
  if (!is_measurable(run, model)) return std::nullopt;
  Strings sides = working_candidates(run, model);
  sides.insert(sides.begin(), run.plan().baseline().label);
  const auto earlier = launches_of(run, model, Purpose::follow_up);
  for (const auto& side : sides) {
    if (!checks_to_follow_up(checks, run, model, side).empty() &&
        std::ranges::count(earlier, side, &Launch::side) < k_most_follow_ups &&
        elapsed_s(run) + pace_of(run, side, model).launch_s < run.plan().budget_s)
      return LaunchStep{Purpose::follow_up, model, {side}};
  }
  return std::nullopt;
}

// A side gets a second launch only if its first had time to spare, since the other side's tries may call for
// more.
bool may_confirm(const Run& run, const Launch& next, std::size_t round) {
  const auto earlier = filtered(launches_of(run, next.model, next.purpose),
                                [&](const Launch* it) { return it->side == next.side; });
  return earlier.size() < round && std::ranges::all_of(earlier, [&](const Launch* it) {
           return it->end && !it->failed() && it->end->at_s - it->ready_s < retry_allowance_s(run.plan());
         });
}

// Candidates go first: a failure that does not come back needs no baseline.
std::optional<LaunchStep> next_confirmation(const CheckList& checks, const Run& run) {
  const auto suspects = find_suspects(checks, run);
  if (suspects.empty()) return std::nullopt;
  Strings sides = run.plan().judged_sides();
  sides.push_back(run.plan().baseline().label);
  for (const auto& model : run.plan().models) {
    for (const Purpose purpose : {Purpose::confirm_scripted, Purpose::confirm}) {
      for (std::size_t turn = 0; turn < 2 * sides.size(); ++turn) {
        const Launch next{.purpose = purpose, .side = sides[turn % sides.size()], .model = model.label};
        if (may_confirm(run, next, turn / sides.size() + 1) &&
            due_suspects(checks, run, suspects, next, true).way != Try::none)
          return LaunchStep{purpose, model.label, {next.side}};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Step> next_step(const CheckList& checks, const Run& run) {
  if (std::ranges::any_of(run.launches, is_confirming, &Launch::purpose))
    return next_confirmation(checks, run);
  // Models are measured one after another, and one that has been left is not taken up again.
  std::size_t first = 0;
  if (run.brackets.empty() || run.brackets.back().number == k_cases_bracket) {
    if (auto step = next_preparation(checks, run)) return step;
  } else {
    while (run.plan().models[first].label != run.brackets.back().model) ++first;
  }
  for (std::size_t i = first; i < run.plan().models.size(); ++i) {
    if (auto step = next_measurement(checks, run, i)) return step;
    if (auto step = next_follow_up(checks, run, run.plan().models[i].label)) return step;
  }
  return next_confirmation(checks, run);
}

std::vector<const Check*> checks_to_follow_up(const CheckList& checks, const Run& run,
                                              const std::string& model, const std::string& side) {
  return filtered(checks.in_run_order(&run.plan().checks(model)), [&](const Check* it) {
    return it->wants_follow_up != nullptr && it->wants_follow_up(run, model, side);
  });
}

Resumption resumption_of(const CheckList& checks, const Run& run) {
  const auto count = static_cast<int>(run.launches.size());
  Resumption resumption{
      .launches_kept = count, .brackets_kept = static_cast<int>(run.brackets.size()), .next_launch = count};
  // Whatever ended the run may have taken the last server with it, so that one's failure proves nothing.
  const auto broken = std::ranges::find_if(run.launches, [&](const Launch& it) {
    if (it.purpose == Purpose::restart || it.purpose == Purpose::abandoned) return false;
    return !it.end || it.end->ending == Ending::interrupted || (it.failed() && it.id == count - 1);
  });
  bool is_in_bracket = false;
  if (broken != run.launches.end()) {
    resumption.launches_kept = broken->group;
    is_in_bracket = broken->purpose == Purpose::arm;
  } else if (const auto step = next_step(checks, run); step && std::holds_alternative<LaunchStep>(*step)) {
    is_in_bracket = std::get<LaunchStep>(*step).purpose == Purpose::arm;
  }
  if (!is_in_bracket || run.brackets.empty()) return resumption;
  --resumption.brackets_kept;
  for (const Launch* arm : launches_of(run, run.brackets.back().model, Purpose::arm)) {
    if (arm->bracket == run.brackets.back().number)
      resumption.launches_kept = std::min(resumption.launches_kept, arm->id);
  }
  return resumption;
}

}  // namespace bracket
