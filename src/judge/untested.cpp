#include <set>
#include "harness/backlog.hpp"
#include "judge/assess.hpp"

namespace bracket {
namespace {

// Those that either side has not got to.
Strings cases_left(const Run& run, const Report& report, const Untested& part) {
  std::set<std::string> left;
  for (const auto& side : {run.plan().baseline().label, part.side}) {
    const Backlog& backlog = backlog_of(run, side, part.model, part.check);
    left.insert(backlog.missed.begin(), backlog.missed.end());
    for (const auto& it : backlog.costs_s) left.insert(it.first);
  }
  for (const CaseResult& it : report.cases) {
    if (!left.empty() && it.model == part.model && it.side == part.side && it.check == part.check)
      left.erase(it.name);
  }
  return {left.begin(), left.end()};
}

const char* why_left(const Run& run, const std::string& model) {
  if (!run.is_finished()) return "the run was stopped first";
  return run.plan().is_quick && !was_cut_short(run, model) ? "left out of a quick look"
                                                           : "no time in the budget";
}

// Nothing when the check has tested all that it was asked to.
std::optional<Untested> untested_part(const Run& run, const Report& report, const Coverages& coverage,
                                      const Model& model, const std::string& side, const std::string& check) {
  Untested untested{model.label, side, check};
  for (const CaseResult& it : report.cases) {
    if (it.model != model.label || it.side != side || it.check != check) continue;
    untested.tested_cases += it.change != Change::not_testable ? 1 : 0;
    if (it.change != Change::not_testable || it.is_optional) continue;
    untested.cases.push_back(it.name);
    if (untested.reason.empty()) untested.reason = it.summary;
  }
  const auto* own_word = find_or_null(coverage, [&](const Coverage& it) {
    return it.model == model.label && it.side == side && it.check == check;
  });
  if (own_word != nullptr && !own_word->why_untested.empty()) untested.reason = own_word->why_untested;
  untested.is_whole = own_word != nullptr ? !own_word->why_untested.empty() : untested.tested_cases == 0;
  const Strings left = cases_left(run, report, untested);
  append(untested.cases, left);
  untested.late_cases = static_cast<int>(left.size());
  untested.lacked_time =
      !left.empty() || (untested.is_whole && untested.reason.empty() && was_cut_short(run, model.label));
  if (untested.lacked_time) untested.reason = why_left(run, model.label);
  if (!untested.reason.empty() || !untested.cases.empty()) return untested;
  // The user's scenarios may hold nothing for a check that runs by default.
  untested.reason = "no case is for this check";
  return untested.is_whole && model.checks.given ? std::optional(untested) : std::nullopt;
}

bool fails_on_both(const CaseResult& result) {
  return result.change == Change::both_fail && !result.is_unconfirmed;
}

// --case also runs what its cases need, and that must not pass in their place.
bool chosen_cases_fail(const Plan& plan, const Report& report, const std::string& side) {
  const auto chosen = pointers_to(report.cases, [&](const CaseResult& it) {
    return it.side == side && it.change != Change::not_testable &&
           names_case(plan.checks(it.model).cases.patterns, it.check, it.name);
  });
  return !chosen.empty() && report.cells.empty() &&
         std::ranges::all_of(chosen, [](const CaseResult* it) { return fails_on_both(*it); });
}

bool has_tested_anything(const Run& run, const Report& report, const Coverages& coverage,
                         const std::string& side) {
  if (chosen_cases_fail(run.plan(), report, side)) return false;
  const auto is_void = [&](const std::string& model, const std::string& check) {
    return std::ranges::any_of(report.untested, [&](const Untested& it) {
      return it.is_whole && it.model == model && it.side == side && it.check == check;
    });
  };
  return std::ranges::any_of(
             run.plan().models,
             [](const Model& it) { return it.checks.list.empty() || it.checks.needs.timed_arms; }) ||
         std::ranges::any_of(report.cases,
                             [&](const CaseResult& it) {
                               return it.side == side && it.change != Change::not_testable &&
                                      !fails_on_both(it) && (it.blocks || !is_void(it.model, it.check));
                             }) ||
         std::ranges::any_of(coverage,
                             [&](const Coverage& it) { return it.side == side && it.why_untested.empty(); });
}

std::string why_nothing_is_known(const Report& report, const std::string& side, const std::string& reason) {
  const CaseResult* failing =
      find_or_null(report.cases, [&](const CaseResult& it) { return it.side == side && fails_on_both(it); });
  if (failing == nullptr || std::ranges::any_of(report.untested, &Untested::is_whole))
    return "nothing was testable: " + reason;
  return fmt::format("no case works on either side, so there is nothing to compare: {} case {} fails: {}",
                     failing->check, failing->name, shorten(failing->summary, 160));
}

// A pass on text says nothing of a projector. Only a request of the user's own can have reached that.
void note_untried_media(const Run& run, Report& report, const std::string& side) {
  for (const Model& model : run.plan().models) {
    const ServerInfo* info = find_server_info(run, side, model.label);
    if (info == nullptr || !model.checks.cases.patterns.empty() || model.checks.list.empty()) continue;
    for (const std::string& kind : info->media.value_or(Strings())) {
      if (std::ranges::none_of(records_of<Health>(run, side, model.label),
                               [&](const Health* it) { return has(it->media, kind); }))
        report.untested.push_back({.model = model.label,
                                   .side = side,
                                   .check = kind,
                                   .is_whole = true,
                                   .reason = "the server accepts this input, but none was sent",
                                   .accepted = names_case(run.plan().accepted, kind, "*")});
    }
  }
}

void note_unsent_requests(const CheckList& checks, const Plan& plan, Report& report) {
  const Model* model =
      find_or_null(plan.models, [](const Model& it) { return it.checks.unsent_requests > 0; });
  const Check* sender = find_or_null(checks.all(), [](const Check& it) { return it.sends_requests; });
  if (model == nullptr || sender == nullptr || !model->checks.cases.patterns.empty()) return;
  const std::string what = fmt::format("--scenarios has {} that only the {} check sends, and it did not run",
                                       counted(model->checks.unsent_requests, "request"), sender->name);
  report.findings.push_back({Severity::warning, FindingCode::input_doubtful,
                             fmt::format("{}; add {} to --checks", what, sender->name)});
  for (const auto& side : plan.judged_sides())
    report.reasons.push_back({side, Effect::caveat, Ground::partly_tested, what, model->label});
}

// A pass on a few cases says nothing of the rest, and one on none is no pass.
void note_chosen_cases(const CheckList& checks, const Run& run, Report& report) {
  const Plan& plan = run.plan();
  Strings patterns;
  for (const Model& model : plan.models) {
    for (const auto& it : model.checks.cases.patterns) add_once(patterns, it);
  }
  if (patterns.empty()) return;
  const Strings unseen = filtered(patterns, [&](const std::string& pattern) {
    return std::ranges::none_of(
               report.cases, [&](const CaseResult& it) { return names_case(pattern, it.check, it.name); }) &&
           std::ranges::none_of(report.cells, [&](const Cell& it) {
             return names_case(pattern, it.workload.check, it.workload.name);
           });
  });
  const bool is_void =
      report.cases.empty() && report.cells.empty() && report.untested.empty() && run.is_finished() &&
      std::ranges::all_of(plan.models, [](const Model& it) { return it.checks.needs.timed_arms; });
  // Workloads are known only once they are fitted, so a slip in one could not be refused at the start.
  const std::string* slip = find_or_null(unseen, [&](const std::string& pattern) {
    const std::string check = pattern.substr(0, pattern.find(':'));
    return run.is_finished() && has(checks.names(), check) && checks.named(check).timed &&
           std::ranges::none_of(report.cells, [&](const Cell& it) { return it.workload.check == check; });
  });
  const std::string listed = shorten(join(patterns, ","), 80);
  for (const auto& side : plan.judged_sides()) {
    if (is_void || slip != nullptr)
      report.reasons.push_back(
          {side, Effect::error, Ground::no_such_case,
           fmt::format("--case {} matches no case and no workload of this run", is_void ? listed : *slip)});
    report.reasons.push_back({side, Effect::limit, Ground::only_some_cases,
                              fmt::format("only --case {} was run{}", listed,
                                          unseen.empty() ? ""
                                                         : fmt::format(", and no case named {} came up",
                                                                       shorten(join(unseen, " or "), 80)))});
  }
}

}  // namespace

void find_untested(const CheckList& checks, const Run& run, Report& report, const Coverages& coverage) {
  const Plan& plan = run.plan();
  note_unsent_requests(checks, plan, report);
  note_chosen_cases(checks, run, report);
  for (const auto& side : plan.judged_sides()) {
    std::string reason = "no case is for these checks";
    for (const auto& model : plan.models) {
      // A side that did not serve is reported as that, and a timed check's cells speak for themselves.
      if (never_started(run, side, model.label) || never_started(run, plan.baseline().label, model.label))
        continue;
      for (const Check* check : checks.in_report_order(&model.checks)) {
        auto untested = check->has_cases() ? untested_part(run, report, coverage, model, side, check->name)
                                           : std::nullopt;
        if (!untested) continue;
        const auto is_known = [&](const std::string& name) {
          return names_case(plan.accepted, check->name, name);
        };
        untested->accepted =
            untested->cases.empty() ? is_known("*") : std::ranges::all_of(untested->cases, is_known);
        reason = untested->reason;
        if (untested->is_whole && run.is_finished() && model.checks.given && !model.checks.may_go_untested &&
            !untested->accepted)
          report.reasons.push_back({side, Effect::inconclusive, Ground::check_untested,
                                    check->name + " was asked for, and tested nothing", model.label,
                                    check->name});
        report.untested.push_back(std::move(*untested));
      }
    }
    const bool lacked_time = std::ranges::any_of(report.reasons, [&](const Reason& it) {
      return it.ground == Ground::unfinished || (it.side == side && it.ground == Ground::out_of_time);
    });
    if (!lacked_time && !has_tested_anything(run, report, coverage, side))
      report.reasons.push_back(
          {side, Effect::error, Ground::nothing_tested, why_nothing_is_known(report, side, reason)});
    note_untried_media(run, report, side);
  }
}

}  // namespace bracket
