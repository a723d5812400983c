#include "engine/scheduler.hpp"

#include <cmath>

#include "data/order.hpp"
#include "data/scripts.hpp"
#include "engine/allowance.hpp"
#include "engine/brackets.hpp"
#include "engine/confirmation.hpp"
#include "engine/schedules.hpp"
#include "harness/backlog.hpp"
#include "harness/budget.hpp"

namespace bracket {
namespace {

bool can_go_on(const Run& run, const std::string& model) {
  const std::string& baseline = run.plan().baseline().label;
  return has_served(run, baseline, model) && first_failure(run, baseline, model) == nullptr;
}

bool is_measurable(const Run& run, const std::string& model) {
  return can_go_on(run, model) && (!run.plan().compares() || !working_candidates(run, model).empty());
}

bool has_launched(const Run& run, const std::string& side, const std::string& model, Purpose purpose) {
  return std::ranges::count(launches_of(run, model, purpose), side, &Launch::side) > 0;
}

// Once one side has failed, the other's preflight is all that it gets.
std::optional<Step> next_preflight(const Run& run, const Model& model, bool only_baseline = false) {
  for (const auto& side : run.plan().sides) {
    if (model.checks.loads_model() && !has_launched(run, side.label, model.label, Purpose::preflight))
      return LaunchStep{Purpose::preflight, model.label, {side.label}};
    if (only_baseline && is_measurable(run, model.label)) break;
  }
  return std::nullopt;
}

std::optional<Step> next_early_preflight(const CheckList& /*checks*/, const Run& run, const Model& model) {
  const bool waits = has_preflight_in_arms(run.plan(), model) &&
                     (!run.plan().compares() || !working_candidates(run, model.label).empty());
  return waits ? std::nullopt : next_preflight(run, model);
}

// A few at a time are tested side by side.
std::optional<Step> next_tiny_launch(const Run& run, const Model& model, Purpose purpose, Strings sides) {
  constexpr std::size_t k_most_at_once = 4;
  std::erase_if(sides, [&](const std::string& it) { return has_launched(run, it, model.label, purpose); });
  if (sides.empty()) return std::nullopt;
  sides.resize(std::min(sides.size(), k_most_at_once));
  return LaunchStep{purpose, model.label, sides};
}

// Every side derives before any replays, so that all can replay the same text.
std::optional<Step> next_scripted_launch(const CheckList& /*checks*/, const Run& run, const Model& model) {
  const Plan& plan = run.plan();
  if (!model.checks.needs.scripted_model) return std::nullopt;
  for (const Purpose purpose : {Purpose::derive, Purpose::replay}) {
    Strings sides;
    for (const auto& side : plan.sides_for(model)) {
      const bool is_able = purpose == Purpose::derive
                               ? !model.checks.loads_model() || !never_started(run, side.label, model.label)
                               : first_record<Derivation>(run, side.label, model.label) != nullptr;
      if (side.is_local() && is_able) sides.push_back(side.label);
    }
    if (sides.empty() || (plan.compares() && (sides.size() < 2 || sides[0] != plan.baseline().label)))
      return std::nullopt;
    if (auto step = next_tiny_launch(run, model, purpose, sides)) return step;
  }
  return std::nullopt;
}

// Whatever a side cannot do here is left for the user's model.
std::optional<Step> next_stand_in_launch(const CheckList& /*checks*/, const Run& run, const Model& model) {
  if (!model.checks.needs.stand_in) return std::nullopt;
  for (const auto& side : run.plan().sides) {
    if (first_record<Derivation>(run, side.label, model.label) == nullptr) return std::nullopt;
  }
  return next_tiny_launch(run, model, Purpose::stand_in, mapped(run.plan().sides, &Side::label));
}

// A candidate that has just had its preflight may call for another schedule, and one that has failed it gets
// no arm.
std::optional<Step> next_arm(const CheckList& checks, const Run& run, const Bracket& bracket) {
  const auto done = std::ranges::count_if(
      launches_of(run, bracket.model, Purpose::arm),
      [&](const Launch* it) { return it->bracket == bracket.number && it->group == it->id; });
  const auto groups = launch_order(run.plan(), bracket);
  if (done >= std::ssize(groups)) return std::nullopt;
  const Strings& sides = groups[static_cast<std::size_t>(done)];
  if (!has_launched(run, sides[0], bracket.model, Purpose::preflight))
    return LaunchStep{Purpose::preflight, bracket.model, sides};
  if (!has_served(run, sides[0], bracket.model) || (run.launches.back().purpose == Purpose::preflight &&
                                                    first_failure(run, sides[0], bracket.model) != nullptr))
    return std::nullopt;
  if (done == 1 && run.launches.back().purpose == Purpose::preflight) {
    if (bracket.number == k_cases_bracket && lacks_context_for_cases(checks, run, bracket.model))
      return bracket;
    if (auto schedule = bracket.number == 1 ? refitted_schedule(checks, run, bracket.model) : std::nullopt)
      return schedule;
  }
  return LaunchStep{Purpose::arm, bracket.model, sides};
}

std::optional<Step> next_of_cases_bracket(const CheckList& checks, const Run& run, const Model& model) {
  if (!has_cases_bracket(run.plan()) || !model.checks.needs.cases) return std::nullopt;
  if (auto step = next_preflight(run, model, /*only_baseline=*/true)) return step;
  if (!can_go_on(run, model.label)) return std::nullopt;
  if (const Bracket* pass = last_bracket(run, model.label))
    return pass->number == k_cases_bracket ? next_arm(checks, run, *pass) : std::nullopt;
  if (!is_measurable(run, model.label)) return std::nullopt;
  return Bracket{model.label, k_cases_bracket, working_candidates(run, model.label)};
}

std::optional<Step> next_schedule(const CheckList& checks, const Run& run, const Model& model) {
  const Plan& plan = run.plan();
  const auto has_arms = [&](const Model& it) {
    return it.checks.needs.timed_arms || (!has_cases_bracket(plan) && it.checks.needs.cases);
  };
  if (auto step = next_preflight(run, model, /*only_baseline=*/true)) return step;
  if (find_schedule(run, model.label) != nullptr || !has_arms(model) || !is_measurable(run, model.label))
    return std::nullopt;
  return first_schedule(checks, run, model.label,
                        static_cast<std::size_t>(std::ranges::count_if(plan.models, has_arms)));
}

// Only the first bracket, and those that the user has counted out, go on past the budget.
bool is_cut_short(const Run& run, const Step& step) {
  const auto* arm = std::get_if<LaunchStep>(&step);
  if (arm == nullptr) return false;
  double ready_s = elapsed_s(run);
  for (const auto& side : arm->sides) ready_s += load_s(run, side, arm->model);
  return ready_s >= step_deadline_s(run, *arm);
}

std::optional<Step> next_of_brackets(const CheckList& checks, const Run& run, const std::string& model) {
  const Schedule* schedule = find_schedule(run, model);
  if (schedule == nullptr || !can_go_on(run, model) || !has_brackets(run.plan(), *schedule))
    return std::nullopt;
  const Bracket* last = last_bracket(run, model);
  if (last == nullptr || last->number < schedule->first_bracket) {
    const Bracket first{model,
                        schedule->first_bracket,
                        working_candidates(run, model),
                        schedule->batches,
                        schedule->first_bracket > 1,
                        schedule->interleaves};
    return is_measurable(run, model) ? std::optional(first) : std::nullopt;
  }
  if (auto arm = next_arm(checks, run, *last)) return is_cut_short(run, *arm) ? std::nullopt : arm;
  if (auto brackets_again = schedule_after_crowding(run, model)) return brackets_again;
  const auto next = after_bracket(checks, run, *last);
  if (!next) return std::nullopt;
  return std::visit([](const auto& it) { return Step(it); }, *next);
}

// Under a limit, the baseline is launched only for what the candidates will have time for too.
bool has_time_for_more(const CheckList& checks, const Run& run, const LaunchStep& step) {
  const std::string& side = step.sides.front();
  const double allowance_s =
      case_allowance_s(checks, run, step, elapsed_s(run) + load_s(run, side, step.model));
  return std::ranges::any_of(checks_to_follow_up(checks, run, step.model, side), [&](const Check* it) {
    return backlog_of(run, side, step.model, it->name).next_s < allowance_s / 2;
  });
}

std::optional<Step> next_follow_up(const CheckList& checks, const Run& run, const std::string& model) {
  constexpr int k_most_follow_ups = 4;  // a side, in case a check gets nowhere
  if (!is_measurable(run, model)) return std::nullopt;
  Strings sides = working_candidates(run, model);
  sides.insert(sides.begin(), run.plan().baseline().label);
  const auto earlier = launches_of(run, model, Purpose::follow_up);
  for (const auto& side : sides) {
    LaunchStep step{Purpose::follow_up, model, {side}};
    if (!checks_to_follow_up(checks, run, model, side).empty() &&
        std::ranges::count(earlier, side, &Launch::side) < k_most_follow_ups && !is_cut_short(run, step) &&
        has_time_for_more(checks, run, step))
      return step;
  }
  return std::nullopt;
}

// Models are measured one after another, and one that has been left is not taken up again.
std::optional<Step> next_measurement(const CheckList& checks, const Run& run, const Model& model) {
  const Bracket* last = run.brackets.empty() ? nullptr : &run.brackets.back();
  if (last != nullptr && last->number != k_cases_bracket && &run.plan().model(last->model) > &model)
    return std::nullopt;
  if (launches_of(run, model.label, Purpose::follow_up).empty()) {
    if (auto step = next_of_brackets(checks, run, model.label)) return step;
  }
  if (auto step = next_preflight(run, model)) return step;
  return next_follow_up(checks, run, model.label);
}

}  // namespace

// Each stage is done for every model before the next begins, so every side is tried with every model before
// anything is timed.
std::optional<Step> next_step(const CheckList& checks, const Run& run, Bookmark& bookmark) {
  constexpr std::array k_stages = {next_early_preflight,  next_scripted_launch, next_stand_in_launch,
                                   next_of_cases_bracket, next_schedule,        next_measurement};
  if (run.plan().budget_is_limit && !run.launches.empty() && elapsed_s(run) >= budget_end_s(run))
    return std::nullopt;
  if (auto step = next_early_confirmation(checks, run)) return step;
  for (; bookmark.stage < k_stages.size(); bookmark = {bookmark.stage + 1, 0}) {
    for (; bookmark.model < run.plan().models.size(); ++bookmark.model) {
      if (auto step = k_stages.at(bookmark.stage)(checks, run, run.plan().models[bookmark.model]))
        return step;
    }
  }
  if (auto step = next_confirmation(checks, run)) return step;
  return next_cure(checks, run);
}

double step_deadline_s(const Run& run, const LaunchStep& step) {
  // With no limit, every case is run.
  if (step.purpose == Purpose::follow_up)
    return run.plan().budget_is_limit || backlogs_of(run, step.sides.front(), step.model).empty()
               ? std::max(deadline_s(run, step.model), budget_end_s(run))
               : HUGE_VAL;
  const bool is_extra =
      step.purpose == Purpose::arm && !run.plan().brackets && last_bracket(run, step.model)->number > 1;
  return is_extra ? deadline_s(run, step.model) : HUGE_VAL;
}

std::vector<const Check*> checks_to_follow_up(const CheckList& checks, const Run& run,
                                              const std::string& model, const std::string& side) {
  return filtered(checks.in_run_order(&run.plan().checks(model)), [&](const Check* it) {
    const Backlog& backlog = backlog_of(run, side, model, it->name);
    const bool has_more = side == run.plan().baseline().label
                              ? !backlog.costs_s.empty() && !run.plan().is_quick
                              : catching_up_s(run, backlog).has_value();
    return has_more || (it->wants_follow_up != nullptr && it->wants_follow_up(run, model, side));
  });
}

Resumption resumption_of(const CheckList& checks, const Run& run) {
  const auto count = static_cast<int>(run.launches.size());
  Resumption resumption{.launches_kept = count,
                        .brackets_kept = static_cast<int>(run.brackets.size()),
                        .next_launch = count,
                        .keeps_cases = true};
  // Whatever ended the run may have taken the last server with it, so that one's failure proves nothing.
  const auto broken = std::ranges::find_if(run.launches, [&](const Launch& it) {
    if (it.purpose == Purpose::restart || it.purpose == Purpose::abandoned) return false;
    return !it.end || it.end->ending == Ending::interrupted || (it.failed() && it.id == count - 1);
  });
  // A preflight is a part of the bracket that has begun before it, and retries and searches may come between
  // its arms.
  const auto belongs_to_bracket = [&](Purpose purpose, const std::string& model) {
    const Bracket* last = last_bracket(run, model);
    if (is_confirming(purpose) || is_tiny(purpose))
      return last != nullptr && last == &run.brackets.back() && next_arm(checks, run, *last).has_value();
    return purpose == Purpose::arm || (purpose == Purpose::preflight && last != nullptr);
  };
  bool is_in_bracket = false;
  Bookmark bookmark;
  if (broken != run.launches.end()) {
    resumption.launches_kept = broken->group;
    is_in_bracket = belongs_to_bracket(broken->purpose, broken->model);
  } else if (const auto step = next_step(checks, run, bookmark);
             step && std::holds_alternative<LaunchStep>(*step)) {
    is_in_bracket =
        belongs_to_bracket(std::get<LaunchStep>(*step).purpose, std::get<LaunchStep>(*step).model);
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
