#include "flows/bisect/fault.hpp"

#include "harness/case_patterns.hpp"
#include "judge/retries.hpp"
#include "plan/choose_cases.hpp"

namespace bracket {
namespace {

// A figure, a line number or a path.
bool is_changeable(const std::string& word) {
  return word.empty() || word.find_first_of("0123456789/") != std::string::npos;
}

std::string launch_problem(const Run& run, const CaseResult& result) {
  const Launch* failure = first_failure(run, result.side, result.model);
  return failure == nullptr ? "" : split(failure->end->detail, '\n')[0];
}

std::string symptom_of(const Run& run, const CaseResult& result) {
  if (result.check == k_launch_cases) {
    const Launch* failure = first_failure(run, result.side, result.model);
    return failure == nullptr ? "" : manner_of_death({failure->end->detail, failure->end->cause});
  }
  if (result.harm == Harm::server) {
    const auto crashes = crashes_of(run, result.side, result.model);
    const auto* own = find_or_null(crashes, [&](const Crash* it) { return it->name == result.name; });
    if (crashes.empty()) return "";
    const Crash& crash = own == nullptr ? *crashes[0] : **own;
    return manner_of_death({crash.detail, crash.cause});
  }
  if (!result.failure || result.check == k_health) return "";
  const CaseFailure& failure = *result.failure;
  if (failure.error_status != 0) return fmt::format("HTTP {}", failure.error_status);
  return failure.kind == Outcome::differs ? gist_of(failure.received) : name_of(failure.kind);
}

std::vector<Batch> batches_for(const Run& run, const Regression& regression, const CheckPlan& checks) {
  const Cell* cell = regression.slower;
  for (const Schedule* schedule : schedules_of(run, regression.model())) {
    if (cell != nullptr && !run.plan().interleave && schedule->interleaves != cell->is_interleaved) continue;
    auto batches = filtered(schedule->batches, [&](const Batch& it) {
      const Workload& workload = it.workload;
      return cell != nullptr
                 ? cell->workload.covers(workload)
                 : checks.includes(workload.check) && is_chosen(checks.cases, workload.check, workload.name);
    });
    if (!batches.empty()) return batches;
  }
  return {};
}

void choose_case(const CheckList& checks, CheckPlan& plan, const Run& run, const CaseResult& result) {
  // Any of the run's requests may be the one that it dies of.
  if (result.check == k_launch_cases && result.name != "start") return;
  plan.cases = {{pattern_for(result.check, result.name)}};
  if (!result.source.empty()) plan.cases.helpers = {pattern_for(result.check, result.source)};
  if (count_retries(run, result, {}).way == Retry::with_lead_in) {
    for (const CaseId& it : lead_in_of(run, result))
      plan.cases.patterns.push_back(pattern_for(it.check, it.name));
  }
  // With no model of the user's, only the scripted one can show that it does not start.
  if (result.check == k_launch_cases && !plan.loads_model()) return;
  if (narrow_to_cases(checks, plan).empty()) {
    plan.cases = {};
    checks.choose(plan, {result.check});
  }
}

void narrow_to_fault(const CheckList& checks, CheckPlan& plan, const Run& run, const Regression& regression) {
  if (regression.failing != nullptr) return choose_case(checks, plan, run, *regression.failing);
  const Workload& workload = regression.slower->workload;
  plan.cases = {{pattern_for(workload.check, workload.name)}};
  checks.choose(plan, {workload.check});
}

Fault fault_of(const Run& run, const Regression& regression) {
  if (const Cell* cell = regression.slower)
    return {.check = cell->workload.check,
            .name = cell->workload.name,
            .metric = cell->metric,
            .is_a_time = !cell->higher_is_better,
            .size = -cell->gain->estimate};
  const CaseResult& result = *regression.failing;
  const Tally tries = count_retries(run, result, {}).repeats.on_new;
  return {.check = result.check,
          .name = result.name,
          .symptom = symptom_of(run, result),
          .is_flaky = tries.hits < tries.tries || result.change == Change::inconclusive,
          .is_over_limit = result.change == Change::fail,
          .size = result.size.value_or(0)};
}

PairResult speed_result(const Fault& fault, const Report& report) {
  const Cell* cell = find_or_null(report.cells, [&](const Cell& it) {
    return it.metric == fault.metric && it.workload.check == fault.check && it.workload.name == fault.name;
  });
  if (cell == nullptr || !cell->gain) return {Seen::other_fault, report.reason};
  if (!cell->unfair_because.empty()) return {Seen::other_fault, cell->unfair_because};
  return {Seen::speed, "", -cell->gain->estimate, cell->gain->error, cell->brackets};
}

// Some cases, such as a lost field, are listed only when they fail.
PairResult result_without_case(const Fault& fault, const Report& report) {
  const bool was_tried = is_one_of(fault.check, {k_launch_cases, k_health}) ||
                         std::ranges::any_of(report.cases, [&](const CaseResult& it) {
                           return it.check == fault.check && it.change == Change::both_pass;
                         });
  const bool went_down = std::ranges::any_of(report.cases, [](const CaseResult& it) {
    return it.check == k_launch_cases || it.harm == Harm::server;
  });
  if (!went_down && (was_tried || (report.verdict == Verdict::pass && report.untested.empty())))
    return {Seen::passes};
  return {Seen::other_fault, report.reason};
}

// A step that has a small part of it is more like the good build. Beyond a point, broken is broken.
bool has_most_of(const Fault& fault, const CaseResult& result, bool confirms) {
  return result.size.value_or(fault.size) >= std::min(fault.size, 1.0) / (confirms ? 4 : 2);
}

PairResult case_result(const Fault& fault, const Run& run, const Report& report, bool confirms) {
  const CaseResult* result = find_or_null(
      report.cases, [&](const CaseResult& it) { return it.check == fault.check && it.name == fault.name; });
  if (result == nullptr) return result_without_case(fault, report);
  const std::string what =
      result->check == k_launch_cases ? "it " + launch_problem(run, *result) : result->summary;
  switch (result->change) {
    case Change::regressed:
    case Change::fail:
      if (!has_most_of(fault, *result, confirms)) return {Seen::passes, "it has only a small part: " + what};
      if (symptom_of(run, *result) == fault.symptom) return {Seen::fails, what};
      return {fault.check == k_launch_cases ? Seen::no_server : Seen::other_fault,
              "it fails in another way: " + what};
    case Change::both_fail:
      return {Seen::both_fail, "both builds fail: " + what};
    case Change::not_testable:
      return {Seen::other_fault, "not testable: " + what};
    default:
      return result->is_unconfirmed || result->change == Change::inconclusive
                 ? PairResult{Seen::unclear, what}
                 : PairResult{Seen::passes};
  }
}

}  // namespace

std::string manner_of_death(const ServerFailure& failure) {
  constexpr std::size_t k_most_words = 12;
  const std::string signal = signal_name(failure.cause.exit.value_or(Exit()));
  const std::string line = split(failure.detail, '\n')[0];
  std::string how = signal.empty() ? gist_of(line) : "(" + signal + ")";
  // After a segfault, the last line is whatever the server happened to say.
  const std::string said = failure.cause.exit ? ": " + failure.cause.log_line
                                              : line.substr(std::min(line.find(": "), line.size()));
  if (!contains(lower(said), "assert") && !contains(lower(said), "error") && !contains(said, "what()"))
    return how;
  Strings words = split(said, ' ');
  std::erase_if(words, is_changeable);
  words.resize(std::min(words.size(), k_most_words));
  return how + join(words, " ");
}

std::string gist_of(std::string_view message) {
  constexpr std::size_t k_most_words = 4;
  Strings words = split(message.substr(0, message.find_first_of(":;,\"'({[")), ' ');
  std::erase_if(words, is_changeable);
  words.resize(std::min(words.size(), k_most_words));
  return join(words, " ");
}

Quarry quarry_of(const CheckList& checks, Plan plan, const Run& run, const Report& report,
                 const Regression& worst, const Strings& patterns) {
  auto wanted = filtered(all_regressions(report, patterns),
                         [&](const Regression& it) { return it != worst && it.side() == worst.side(); });
  wanted.insert(wanted.begin(), worst);
  Quarry quarry;
  quarry.left_out = static_cast<int>(
      std::ranges::count_if(all_regressions(report), [&](const Regression& it) { return !has(wanted, it); }));
  std::vector<Model> models;
  std::vector<Batch> batches;
  for (const Regression& it : wanted) {
    Model model = plan.model(it.model());
    model.sides = {plan.sides_for(model).front(), plan.side(it.side(), model)};
    model.is_imported = false;
    model.checks.given = true;
    if (!has(mapped(models, &Model::label), model.label)) models.push_back(model);
    narrow_to_fault(checks, model.checks, run, it);
    Focus& focus = quarry.faults.emplace_back(fault_of(run, it)).focus;
    focus = {model.label,
             model.checks.list,
             model.checks.cases,
             {},
             it.slower != nullptr ? it.slower->is_interleaved : plan.interleave};
    for (const Batch& batch : batches_for(run, it, model.checks)) {
      focus.workloads.push_back(pattern_for(batch.workload.check, batch.workload.name));
      if (!has(mapped(batches, &Batch::workload), batch.workload)) batches.push_back(batch);
    }
  }
  plan.keep_only(std::move(models));
  plan.batches = std::move(batches);
  plan.interleaves_if_noisy = plan.is_quick = plan.ranks = plan.seeks_cures = false;
  plan.budget_is_limit = false;  // a step that was cut short would say nothing of its build
  plan.accepted = plan.skipped = plan.warnings = {};
  plan.left_out.clear();
  quarry.plan = std::move(plan);
  return quarry;
}

bool can_share_run(const Fault& one, const Fault& other) {
  const auto is_plain_case = [](const Fault& it) {
    return !it.metric && it.check != k_launch_cases && !it.focus.cases.patterns.empty() &&
           it.focus.workloads.empty();
  };
  return is_plain_case(one) && is_plain_case(other) && one.focus.model == other.focus.model;
}

Plan focused(const CheckList& checks, Plan plan, const std::vector<const Fault*>& faults) {
  Focus focus = faults.at(0)->focus;
  if (focus.model.empty()) return plan;
  for (const Fault* it : std::span(faults).subspan(1)) {
    append(focus.checks, it->focus.checks);
    append(focus.cases.patterns, it->focus.cases.patterns);
    append(focus.cases.helpers, it->focus.cases.helpers);
    focus.cases.spares_users_model &= it->focus.cases.spares_users_model;
    focus.cases.spares_scripted_model &= it->focus.cases.spares_scripted_model;
  }
  plan.keep_only({plan.model(focus.model)});
  plan.models[0].checks.cases = focus.cases;
  checks.choose(plan.models[0].checks, focus.checks);
  std::erase_if(plan.batches, [&](const Batch& it) {
    return !has(focus.workloads, pattern_for(it.workload.check, it.workload.name));
  });
  plan.brackets = plan.batches.empty() ? std::nullopt : std::optional(2);
  plan.interleave = focus.interleaves;
  return plan;
}

std::string mishap_in(const Run& run, const Report& report) {
  const bool is_mishap = std::ranges::any_of(report.cases, [](const CaseResult& it) {
    return it.check == k_launch_cases && it.change != Change::regressed;
  });
  if (!is_mishap) return "";
  const Launch* failed = find_or_null(run.launches, [](const Launch& it) { return it.failed(); });
  return fmt::format("{}: it {}", report.reason, split(failed->end->detail, '\n')[0]);
}

PairResult pair_result_of(const Fault& fault, const Run& run, const Report& report, bool confirms) {
  const CaseResult* dead = find_or_null(
      report.cases, [](const CaseResult& it) { return it.check == k_launch_cases && it.name == "start"; });
  if (dead != nullptr && (fault.check != k_launch_cases || fault.name != dead->name))
    return {Seen::no_server, "it does not start: it " + launch_problem(run, *dead)};
  return fault.metric ? speed_result(fault, report) : case_result(fault, run, report, confirms);
}

}  // namespace bracket
