#include "engine/confirmation.hpp"

#include <ranges>
#include "harness/budget.hpp"
#include "harness/costs.hpp"
#include "judge/suspects.hpp"

namespace bracket {
namespace {

constexpr std::array k_confirming = {Purpose::confirm_scripted, Purpose::confirm_stand_in, Purpose::confirm};

// The side's launches for this purpose since the run last did anything else.
std::vector<const Launch*> latest_launches(const Run& run, const Launch& next) {
  std::vector<const Launch*> latest;
  for (const Launch& it : std::views::reverse(run.launches)) {
    if (!is_confirming(it.purpose) &&
        !has(std::array{Purpose::restart, Purpose::abandoned, Purpose::cure}, it.purpose))
      break;
    if (it.purpose == next.purpose && it.side == next.side && it.model == next.model) latest.push_back(&it);
  }
  return latest;
}

// A side gets a second launch only if its first had time to spare, since the other side's tries may call for
// more.
bool may_confirm(const Run& run, const Launch& next, std::size_t round) {
  const auto earlier = latest_launches(run, next);
  return earlier.size() < round && std::ranges::all_of(earlier, [&](const Launch* it) {
           return it->end && it->end->ending == Ending::stopped && it->end->at_s < retry_deadline_s(run, *it);
         });
}

// Candidates go first: a failure that does not come back needs no baseline.
std::optional<LaunchStep> confirmation_of(const CheckList& checks, const Run& run,
                                          const std::vector<CaseResult>& suspects, const std::string& model) {
  Strings sides = run.plan().judged_sides();
  sides.push_back(run.plan().baseline().label);
  for (const Purpose purpose : k_confirming) {
    for (std::size_t turn = 0; turn < 2 * sides.size(); ++turn) {
      const Launch next{.purpose = purpose, .side = sides[turn % sides.size()], .model = model};
      if (may_confirm(run, next, turn / sides.size() + 1) &&
          due_suspects(checks, run, suspects, next, true).way != Retry::none)
        return LaunchStep{purpose, model, {next.side}};
    }
  }
  return std::nullopt;
}

std::vector<const Cure*> cures_tried(const Run& run, const std::string& model, bool is_on_stand_in) {
  return filtered(records_of<Cure>(run, model),
                  [&](const Cure* it) { return it->is_on_stand_in == is_on_stand_in; });
}

}  // namespace

std::optional<LaunchStep> next_early_confirmation(const CheckList& checks, const Run& run) {
  constexpr std::size_t k_most_launches = 6;  // a suspect whose retries cannot be tested stays new for ever
  const auto launches = std::views::reverse(run.launches);
  const auto last =
      std::ranges::find_if(launches, [](const Launch& it) { return it.purpose != Purpose::restart; });
  // A preflight leaves its server loaded for the next step.
  if (last == launches.end() || last->purpose == Purpose::preflight || run.plan().ranks) return std::nullopt;
  const auto suspects = find_suspects(checks, run, last->model);
  const bool has_news = std::ranges::any_of(suspects, [&](const CaseResult& it) {
    return retries_of(run, it.side, it.model, it.check, it.name).empty() &&
           launches_of(run, it.model, purpose_for(checks, run, it)).size() < k_most_launches;
  });
  const bool is_under_way = is_confirming(last->purpose) && !suspects.empty();
  return has_news || is_under_way ? confirmation_of(checks, run, suspects, last->model) : std::nullopt;
}

std::optional<LaunchStep> next_confirmation(const CheckList& checks, const Run& run) {
  const auto suspects = find_suspects(checks, run);
  for (const auto& of_model : grouped(suspects, &CaseResult::model)) {
    if (auto step = confirmation_of(checks, run, suspects, of_model[0]->model)) return step;
  }
  return std::nullopt;
}

std::vector<CaseResult> curable_regressions(const CheckList& checks, const Run& run, const std::string& model,
                                            bool is_on_stand_in) {
  const auto suspects = find_suspects(checks, run, model);
  const auto tried = cures_tried(run, model, is_on_stand_in);
  auto curable = filtered(suspects, [&](const CaseResult& it) {
    const RetryCounts counts = count_retries(run, it, suspects);
    const auto& [on_old, on_new] = std::tie(counts.repeats.on_old, counts.repeats.on_new);
    // The scripted model is launched with few of the side's flags.
    return it.check != k_health &&
           purpose_for(checks, run, it) == (is_on_stand_in ? Purpose::confirm_stand_in : Purpose::confirm) &&
           counts.way == Retry::alone && on_old.tries > 0 && on_old.hits == 0 &&
           on_new.hits == on_new.tries && (tried.empty() || has(tried[0]->cured, CaseId{it.check, it.name}));
  });
  std::ranges::stable_sort(curable, std::greater(), &CaseResult::harm);
  return curable;
}

std::vector<Strings> flags_to_try(std::vector<Strings> open, const std::vector<const Cure*>& tried) {
  bool is_shown = false;  // that the flags which are still open cure it
  for (const Cure* it : tried) {
    is_shown = !tried[0]->cured.empty() && has(it->cured, tried[0]->cured[0]);
    std::erase_if(open, [&](const Strings& flag) { return has(it->flags, flag) != is_shown; });
  }
  if (open.size() == 1 && is_shown) return {};
  if (!tried.empty()) open.resize((open.size() + 1) / 2);
  return open;
}

std::optional<LaunchStep> next_cure(const CheckList& checks, const Run& run) {
  const Plan& plan = run.plan();
  if (!plan.seeks_cures || plan.sides.size() != 2) return std::nullopt;
  const std::string& side = plan.sides.back().label;
  for (const Model& model : plan.models) {
    const ServerInfo* info = find_server_info(run, side, model.label);
    const bool was_broken_off =
        launches_of(run, model.label, Purpose::cure).size() > records_of<Cure>(run, model.label).size();
    if (info == nullptr || info->old_defaults.empty() || was_broken_off) continue;
    for (const bool is_on_stand_in : {true, false}) {
      const double ready_s = elapsed_s(run) + (is_on_stand_in ? 0 : load_s(run, side, model.label));
      if ((plan.budget_is_limit && ready_s >= budget_end_s(run)) ||
          curable_regressions(checks, run, model.label, is_on_stand_in).empty())
        continue;
      if (auto flags = flags_to_try(info->old_defaults, cures_tried(run, model.label, is_on_stand_in));
          !flags.empty())
        return LaunchStep{Purpose::cure,
                          model.label,
                          {side},
                          Cure{.is_on_stand_in = is_on_stand_in, .flags = std::move(flags)}};
    }
  }
  return std::nullopt;
}

}  // namespace bracket
