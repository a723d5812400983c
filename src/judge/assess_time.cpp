#include "base/units.hpp"
#include "harness/backlog.hpp"
#include "harness/budget.hpp"
#include "harness/costs.hpp"
#include "judge/assess.hpp"

namespace bracket {
namespace {

void need_budget(Report& report, double seconds) {
  report.needed_budget_s = std::max(report.needed_budget_s.value_or(0), seconds);
}

// Of a roster's models, each would need as much again.
double budget_for_backlog(const Assessment& assessment, const std::string& side) {
  constexpr double k_slack = 1.25;  // a limit keeps some time for retries
  std::map<std::pair<std::string, std::string>, double> costs_s;
  for (const auto& label : {assessment.baseline(), side}) {
    for (const Backlog* backlog : backlogs_of(assessment.run, label, assessment.model)) {
      for (const auto& [name, cost_s] : backlog->costs_s) costs_s[{backlog->check, name}] = cost_s;
    }
  }
  double seconds = load_s(assessment.run, side, assessment.model);
  for (const auto& it : costs_s) seconds += it.second;
  const Plan& plan = assessment.plan();
  const auto launches = static_cast<double>(plan.sides.size() * plan.models.size());
  return costs_s.empty() ? 0
                         : std::max(elapsed_s(assessment.run), plan.budget_s) + k_slack * launches * seconds;
}

// A candidate's share of the time is more than the baseline has needed, so a long wait at its end may be a
// hang.
const Launch* stalled_launch(const Assessment& assessment, const std::string& side) {
  constexpr double k_long_wait_s = 10;
  const auto launches = launches_of(assessment.run, assessment.model);
  const auto* found = find_or_null(launches, [&](const Launch* it) {
    return it->side == side && it->purpose != Purpose::cure && !is_confirming(it->purpose) && it->end &&
           it->end->waited_s > k_long_wait_s;
  });
  return found == nullptr ? nullptr : *found;
}

// With no bracket to go by, preflight's few requests still show a build that is far slower, as one that has
// fallen back to the CPU is.
void assess_rough_speed(const Assessment& assessment, const std::string& side) {
  constexpr int k_short_prompt = 128;
  const Pace& before = assessment.server(assessment.baseline())->pace;
  const Pace& after = assessment.server(side)->pace;
  if (before.decode_s <= 0 || before.prefill_s <= 0) return;
  // The sides' longest probes may differ in length, so prefill is the less sure.
  for (const auto& [metric, times, limit] :
       {std::tuple{"decode", after.decode_s / before.decode_s, 1.5},
        {"prefill", after.prefill(k_short_prompt) / before.prefill(k_short_prompt), 2.0}}) {
    if (times < limit) continue;
    assessment
        .add_reason(
            side, Effect::inconclusive, Ground::probably_slower,
            "{} took {:.1f} times as long in its first requests; there was no time to measure it properly",
            metric, times)
        .harm = Harm::long_wait;
    return;
  }
}

void assess_untimed(const Assessment& assessment, const std::string& side) {
  const Plan& plan = assessment.plan();
  if (!assessment.check_plan().needs.timed_arms) return;
  const Schedule* schedule = assessment.schedule();
  const bool is_timed = std::ranges::any_of(assessment.report.cells, [&](const Cell& it) {
    return it.model == assessment.model && it.side == side && (it.gain || !plan.compares());
  });
  const bool has_lacked_time = schedule == nullptr || schedule->is_given_up;
  const double needed_s = schedule == nullptr ? 0 : schedule->needed_budget_s;
  if (needed_s > 0) need_budget(assessment.report, needed_s);
  if (has_lacked_time || (!is_timed && was_cut_short(assessment.run, assessment.model)))
    need_budget(assessment.report, static_cast<double>(plan.models.size()) * needed_s +
                                       (needed_s > plan.budget_s ? 0 : 2 * plan.budget_s));
  if (!is_timed && plan.compares() && assessment.server(side) != nullptr)
    assess_rough_speed(assessment, side);
  if (has_lacked_time)
    assessment.add_reason(side, plan.is_quick ? Effect::limit : Effect::inconclusive, Ground::speed_unknown,
                          "the budget left no time to measure speed");
}

}  // namespace

bool was_cut_short(const Run& run, const std::string& model) {
  return !run.is_finished() || (run.plan().budget_is_limit &&
                                (elapsed_s(run) >= budget_end_s(run) ||
                                 std::ranges::any_of(launches_of(run, model), &Launch::was_broken_off)));
}

void assess_time(const Assessment& assessment) {
  const Run& run = assessment.run;
  const Plan& plan = assessment.plan();
  if (!plan.budget_is_limit || !run.is_finished() || assessment.failure(assessment.baseline()) != nullptr)
    return;
  for (const auto& side : assessment.judged_sides()) {
    if (assessment.failure(side) != nullptr) continue;
    if (const double needed_s = budget_for_backlog(assessment, side); needed_s > 0 && !plan.is_quick)
      need_budget(assessment.report, needed_s);
    const bool has_begun = assessment.check_plan().loads_model() || !was_cut_short(run, assessment.model) ||
                           !assessment.report.cases.empty();
    if (!has_begun || !has_core(run, side, assessment.model) ||
        !has_core(run, assessment.baseline(), assessment.model)) {
      // With no schedule, not even preflight has ended.
      const Schedule* schedule = assessment.schedule();
      need_budget(assessment.report, schedule == nullptr
                                         ? 4 * plan.budget_s
                                         : std::max(schedule->core_budget_s, 2 * plan.budget_s));
      assessment
          .add_reason(side, Effect::inconclusive, Ground::out_of_time,
                      "the budget of {} ran out before {} had passed the few tests that every pass needs",
                      format_seconds(plan.budget_s), side)
          .harm = Harm::request;
      continue;
    }
    if (const Launch* stalled = stalled_launch(assessment, side))
      assessment
          .add_reason(side, Effect::inconclusive, Ground::out_of_time,
                      "{} may hang: when the budget ran out, it had not finished a request in {}", side,
                      format_seconds(stalled->end->waited_s))
          .harm = Harm::server;
    assess_untimed(assessment, side);
  }
}

}  // namespace bracket
