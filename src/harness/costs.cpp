#include "harness/costs.hpp"

#include "data/order.hpp"
#include "data/sample.hpp"
#include "harness/backlog.hpp"
#include "harness/case_patterns.hpp"
#include "harness/prompt_settings.hpp"

namespace bracket {
namespace {

double sum_of(const std::map<std::string, double>& parts) {
  double sum = 0;
  for (const auto& [check, seconds] : parts) sum += seconds;
  return sum;
}

// What the side's last arm took between being ready and its end, beside its requests.
std::optional<double> measured_warm_up_s(const Run& run, const std::string& side, const std::string& model) {
  const auto arms = launches_of(run, model, Purpose::arm);
  const auto own = filtered(arms, [&](const Launch* it) { return it->end && is_arm_of(*it, side, model); });
  if (own.empty()) return std::nullopt;
  // Interleaved arms wait for each other, so there it is the round's that is shared out.
  const auto group = filtered(arms, [&](const Launch* it) { return it->group == own.back()->group; });
  double seconds = own.back()->end->at_s - group.back()->ready_s;
  for (const Launch* it : group) seconds -= it->work_s;
  return std::max(seconds, 0.0) / static_cast<double>(group.size());
}

void add_cases(Costs& costs, const CheckList& checks, const Run& run, const Bracket& bracket) {
  const CheckPlan& plan = run.plan().checks(bracket.model);
  Strings sides = bracket.candidates;
  sides.push_back(run.plan().baseline().label);
  for (const Check* check : checks.in_run_order(&plan)) {
    if (!check->has_users_cases() || plan.inputs == nullptr) continue;
    for (const auto& side : sides) {
      const Known known{plan, RunView{run, bracket.model}, pace_of(run, side, bracket.model)};
      const Strings done = mapped(known.view->tries(side, check->name), &Try::name);
      for (const Case& it : check->cases(known)) {
        if (has(done, it.name) || !(it.is_always_run || is_chosen(plan.cases, check->name, it.name)))
          continue;
        costs.cases_s[check->name] += it.cost_s;
        costs.core_s += it.core_s();
      }
    }
  }
}

void add_arms(Costs& costs, const CheckList& checks, const Run& run, const Bracket& bracket, int times) {
  std::map<std::string, int> arms;
  for (const auto& group : launch_order(run.plan(), bracket)) {
    for (const auto& side : group) arms[side] += times;
  }
  for (const auto& [side, count] : arms) {
    costs.launches += count;
    costs.overhead_s += count * arm_overhead_s(run, side, bracket.model);
    for (const auto& [workload, repetitions] : bracket.batches)
      costs.requests_s[workload.check] +=
          count * repetitions *
          checks.named(workload.check).timed->cost_s(run, side, bracket.model, workload);
  }
}

}  // namespace

Pace pace_of(const Run& run, const std::string& side, const std::string& model) {
  const ServerInfo* info = find_server_info(run, side, model);
  if (info == nullptr) info = find_server_info(run, run.plan().baseline().label, model);
  return info == nullptr ? Pace() : info->pace;
}

double load_s(const Run& run, const std::string& side, const std::string& model) {
  std::vector<double> own;
  std::vector<double> all;
  for (const Launch* it : launches_of(run, model)) {
    if (it->continues || it->failed() || !loads_users_model(it->purpose)) continue;
    all.push_back(it->ready_s - it->started_s);
    if (it->side == side) own.push_back(all.back());
  }
  if (own.size() > 1) return median({own.begin() + 1, own.end()});
  return all.empty() ? 0 : std::ranges::min(all);
}

double preflight_time_s(const Run& run, const std::string& model) {
  const auto all = launches_of(run, model, Purpose::preflight);
  return all.empty() || !all[0]->end ? 0 : all[0]->end->at_s - all[0]->ready_s;
}

bool is_arm_of(const Launch& launch, const std::string& side, const std::string& model) {
  return launch.purpose == Purpose::arm && launch.bracket != k_cases_bracket && launch.side == side &&
         launch.model == model;
}

std::optional<double> sample_cost_s(const Run& run, const std::string& side, const std::string& model,
                                    const Workload& workload) {
  std::vector<double> costs;
  for (const Sample* sample : records_of<Sample>(run, model)) {
    if (sample->workload == workload && is_arm_of(run.launch(sample->launch), side, model))
      costs.push_back(sample->cost_s);
  }
  return costs.empty() ? std::nullopt : std::optional(mean(costs));
}

double arm_overhead_s(const Run& run, const std::string& side, const std::string& model) {
  const Plan& plan = run.plan();
  const Pace pace = pace_of(run, side, model);
  const auto& sizes = plan.checks(model).settings.get<PromptSettings>().prompt_tokens;
  const double warm_up_s =
      pace.prefill(sizes.empty() ? 0 : std::min(sizes.front(), 512)) + pace.decode(16, 0);
  return load_s(run, side, model) + measured_warm_up_s(run, side, model).value_or(warm_up_s) +
         plan.cooldown_s / (interleaves(run, model) ? 2 : 1);
}

double arm_cost_s(const CheckList& checks, const Run& run, const Bracket& bracket, const std::string& side) {
  double seconds = arm_overhead_s(run, side, bracket.model);
  for (const auto& [workload, repetitions] : bracket.batches)
    seconds += repetitions * checks.named(workload.check).timed->cost_s(run, side, bracket.model, workload);
  return seconds;
}

double Costs::all_requests_s() const {
  return sum_of(requests_s);
}

double Costs::all_cases_s() const {
  return sum_of(cases_s);
}

Costs costs_of(const CheckList& checks, const Run& run, Bracket bracket, int count) {
  const Plan& plan = run.plan();
  Costs costs;
  add_arms(costs, checks, run, bracket, 1);
  if (bracket.number == (has_cases_bracket(plan) ? k_cases_bracket : 1)) {
    add_cases(costs, checks, run, bracket);
    // The first arm has the server of the baseline's preflight.
    if (has_preflight_in_arms(plan, plan.model(bracket.model))) {
      costs.overhead_s -= load_s(run, plan.baseline().label, bracket.model);
      --costs.launches;
    }
  } else if (!has_cases_bracket(plan)) {
    for (const auto& side : bracket.candidates) {
      for (const Backlog* it : backlogs_of(run, side, bracket.model))
        costs.cases_s[it->check] += catching_up_s(run, *it).value_or(0);
    }
  }
  ++bracket.number;
  bracket.follows_gap = false;
  if (count > 1) add_arms(costs, checks, run, bracket, count - 1);
  return costs;
}

}  // namespace bracket
