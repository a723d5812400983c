#include "engine/schedules.hpp"

#include <climits>
#include <cmath>

#include "base/units.hpp"
#include "data/order.hpp"
#include "harness/budget.hpp"
#include "harness/case_patterns.hpp"
#include "harness/offload.hpp"
#include "harness/prompt_settings.hpp"

namespace bracket {
namespace {

constexpr int k_brackets_to_fit = 3;

int context_of(const ServerInfo& info) {
  return info.context > 0 ? info.context : INT_MAX;
}

void keep_chosen(Schedule& schedule, const Plan& plan) {
  const CaseChoice& choice = plan.checks(schedule.model).cases;
  const auto is_left_out = [&](const Workload& it) {
    return !is_chosen(choice, it.check, it.name) && !(it.is_part() && is_chosen(choice, it.check, it.total));
  };
  std::erase_if(schedule.batches, [&](const Batch& it) { return is_left_out(it.workload); });
  std::erase_if(schedule.too_long, is_left_out);
  if (!plan.batches.empty()) schedule = {.model = schedule.model, .batches = plan.batches};
}

// Each timed check fits itself around those that follow it in the report.
Schedule fit_schedule(const CheckList& checks, const Run& run, Schedule schedule, double budget_s,
                      std::vector<Workload> kept = {}) {
  const Plan& plan = run.plan();
  const std::string model = schedule.model;
  const Bracket first{model, schedule.first_bracket, working_candidates(run, model), {},
                      false, schedule.interleaves};
  std::vector<int> contexts = {context_of(*find_server_info(run, plan.baseline().label, model))};
  for (const auto& side : first.candidates) {
    if (const ServerInfo* info = find_server_info(run, side, model)) contexts.push_back(context_of(*info));
  }
  Fitting fitting{checks,
                  run,
                  first,
                  std::move(schedule),
                  std::ranges::min(contexts),
                  std::ranges::max(contexts),
                  plan.brackets.value_or(plan.compares() && !plan.is_quick ? k_brackets_to_fit : 1),
                  budget_s,
                  std::move(kept)};
  const auto own = checks.in_report_order(&plan.checks(model));
  std::for_each(own.rbegin(), own.rend(), [&](const Check* it) {
    if (it->timed) it->timed->fit(fitting);
  });
  keep_chosen(fitting.schedule, plan);
  fitting.first.batches = fitting.schedule.batches;
  fitting.schedule.first_bracket_s = bracket_cost_s(checks, run, fitting.first);
  ++fitting.first.number;
  fitting.schedule.next_bracket_s = bracket_cost_s(checks, run, fitting.first);
  return fitting.schedule;
}

// Whether the side works matters more than how fast it is. Repeats go first, and then all that is timed.
void give_way_to_core(const CheckList& checks, const Run& run, Schedule& schedule, double left_s) {
  constexpr double k_slack = 1.3;  // estimates are rough
  const Plan& plan = run.plan();
  Bracket first{schedule.model, 1, working_candidates(run, schedule.model), schedule.batches};
  const auto needed_s = [&] {
    const Costs costs = costs_of(checks, run, first);
    const double loads_s = costs.launches * load_s(run, plan.baseline().label, schedule.model);
    return costs.core_s + costs.all_requests_s() + costs.overhead_s - loads_s + charged_loads_s(run, loads_s);
  };
  const double core_s = costs_of(checks, run, first).core_s;
  // The candidate's preflight may take as long as all that has gone before.
  schedule.core_budget_s = k_slack * (2 * elapsed_s(run) + core_s);
  const double preflight_s =
      has_served(run, plan.sides.back().label, schedule.model) ? 0 : preflight_time_s(run, schedule.model);
  const auto fits = [&] { return needed_s() + preflight_s <= 0.95 * left_s; };
  if (schedule.batches.empty() || core_s == 0 || fits()) return;
  for (Batch& it : first.batches) {
    if (checks.named(it.workload.check).timed->adapts_repetitions &&
        !plan.checks(schedule.model).settings.get<PromptSettings>().repetitions_given && !plan.interleave)
      it.repetitions = 1;
  }
  if (fits()) {
    schedule.batches = first.batches;
    return;
  }
  const double quick_s = k_slack * (elapsed_s(run) + preflight_s + needed_s());
  schedule = {.model = schedule.model,
              .is_given_up = true,
              .core_budget_s = schedule.core_budget_s,
              .needed_budget_s = plan.is_quick
                                     ? quick_s
                                     : std::max(schedule.needed_budget_s, quick_s + schedule.next_bracket_s)};
}

double root_mean_square(const std::vector<Cell>& cells, double Cell::*noise) {
  return std::sqrt(mean(mapped(cells, [&](const Cell& it) { return it.*noise * it.*noise; })));
}

// What equal sides would take to pass: the interval, of 2.3 standard errors, must come within three quarters
// of the margin.
double brackets_for_noise(double arm_noise, double margin_pct) {
  return 2 * std::pow(2.3 * arm_noise / (0.75 * margin_pct / 100), 2);
}

}  // namespace

Strings working_candidates(const Run& run, const std::string& model) {
  const Plan& plan = run.plan();
  const bool may_wait = has_preflight_in_arms(plan, plan.model(model));
  Strings labels;
  for (std::size_t i = 1; i < plan.sides.size(); ++i) {
    const std::string& label = plan.sides[i].label;
    if ((may_wait || has_served(run, label, model)) && first_failure(run, label, model) == nullptr)
      labels.push_back(label);
  }
  return labels;
}

Schedule first_schedule(const CheckList& checks, const Run& run, const std::string& model,
                        std::size_t sharing) {
  const double left_s = (budget_end_s(run) - elapsed_s(run)) / static_cast<double>(sharing);
  Schedule schedule = fit_schedule(checks, run, {model}, left_s + stretch_s(run, model));
  if (run.plan().budget_is_limit) give_way_to_core(checks, run, schedule, left_s);
  return schedule;
}

bool lacks_context_for_cases(const CheckList& checks, const Run& run, const std::string& model) {
  const Plan& plan = run.plan();
  const int context = context_of(*find_server_info(run, plan.sides.back().label, model));
  return context < context_of(*find_server_info(run, plan.baseline().label, model)) &&
         std::ranges::any_of(checks.in_run_order(&plan.checks(model)), [&](const Check* it) {
           return it->context_needed != nullptr && it->context_needed(run, model) > context;
         });
}

std::optional<Schedule> refitted_schedule(const CheckList& checks, const Run& run, const std::string& model) {
  if (lacks_context_for_cases(checks, run, model)) return first_schedule(checks, run, model, 1);
  const Plan& plan = run.plan();
  const Schedule& schedule = *find_schedule(run, model);
  const ServerInfo& old_side = *find_server_info(run, plan.baseline().label, model);
  const ServerInfo& new_side = *find_server_info(run, plan.sides.back().label, model);
  const bool is_outgrown = std::ranges::any_of(
      schedule.batches, [&](const Batch& it) { return it.workload.context_needed >= context_of(new_side); });
  const bool has_more_room = !schedule.too_long.empty() && context_of(new_side) > context_of(old_side);
  const bool drafts_unasked = new_side.drafts && !new_side.asks_for_drafts && !old_side.drafts;
  if (!is_outgrown && !has_more_room && !drafts_unasked && !is_far_slower(run, new_side.side, model))
    return std::nullopt;
  Schedule fresh = first_schedule(checks, run, model, 1);
  if (mapped(fresh.batches, &Batch::workload) == mapped(schedule.batches, &Batch::workload))
    return std::nullopt;
  return fresh;
}

std::optional<Schedule> interleaved_schedule(const CheckList& checks, const Run& run, const Bracket& next,
                                             const std::vector<Cell>& open, double time_left_s) {
  constexpr double k_many_brackets = 12;
  constexpr double k_steady_requests = 0.01;
  constexpr int k_fewest_rounds = 4;
  const Plan& plan = run.plan();
  const auto judged = filtered(open, [](const Cell& it) { return it.gain.has_value(); });
  if (!plan.interleaves_if_noisy || plan.interleave || plan.ranks || judged.empty() ||
      schedules_of(run, next.model).size() > 1 || !two_copies_fit(run, next.model))
    return std::nullopt;
  const double noise = root_mean_square(judged, &Cell::arm_noise);
  const double needed = brackets_for_noise(noise, plan.margin_pct);
  const double bracket_s = bracket_cost_s(checks, run, next);
  const int done = next.number - 1;
  if (needed <= k_many_brackets &&
      (needed <= k_brackets_to_fit || (needed - done) * bracket_s <= time_left_s))
    return std::nullopt;
  // Among steady requests, one odd arm may be all there is to it.
  if (done == 1 && root_mean_square(judged, &Cell::request_noise) < k_steady_requests &&
      4 * bracket_s < time_left_s)
    return std::nullopt;

  const auto suspect = filtered(judged, [](const Cell& it) { return it.leans < 0 || it.unsteady; });
  Schedule schedule =
      fit_schedule(checks, run, {.model = next.model, .first_bracket = next.number, .interleaves = true},
                   time_left_s, mapped(suspect, &Cell::workload));
  if (k_fewest_rounds * schedule.next_bracket_s > time_left_s) return std::nullopt;
  schedule.too_long.clear();
  schedule.notes.insert(
      schedule.notes.begin(),
      fmt::format(
          "speed varies by {:.1f}% from launch to launch, which would hide a change of {:g}%. Two servers "
          "fit this machine, so from here on both are loaded and take turns; --no-interleave forbids that",
          100 * noise, plan.margin_pct));
  return schedule;
}

std::optional<Schedule> schedule_after_crowding(const Run& run, const std::string& model) {
  const auto schedules = schedules_of(run, model);
  const Bracket* last = last_bracket(run, model);
  if (!schedules.back()->interleaves || last == nullptr || !last->interleaves) return std::nullopt;
  const bool is_crowded =
      std::ranges::any_of(launches_of(run, model, Purpose::arm),
                          [](const Launch* it) {
                            return it->is_interleaved && it->end && it->end->ending == Ending::crowded_out;
                          }) ||
      std::ranges::any_of(short_of_offload(run, model),
                          [&](const ShortOffload& it) { return run.launch(it.launch).is_interleaved; });
  if (!is_crowded) return std::nullopt;
  Schedule schedule = *schedules.front();
  schedule.first_bracket = last->number + 1;
  schedule.notes = {"the two servers did not fit together after all, so the run went back to brackets"};
  return schedule;
}

}  // namespace bracket
