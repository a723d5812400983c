#include "judge/judge_run.hpp"

#include "harness/backlog.hpp"
#include "harness/budget.hpp"
#include "judge/assess.hpp"
#include "judge/cases.hpp"
#include "judge/suspects.hpp"
#include "judge/worst.hpp"

namespace bracket {
namespace {

SideResult describe_side(const Run& run, const Side& side) {
  SideResult result{.side = side.label};
  const Launch* first = find_or_null(run.launches, [&](const Launch& it) {
    return it.side == side.label && it.begun_as != Purpose::restart &&
           (!is_tiny(it.begun_as) || !run.plan().checks(it.model).loads_model());
  });
  if (first != nullptr) result.command = first->command;
  for (const auto& info : run.manifest.servers) {
    if (info.side == side.label && !result.build) result.build = info.build;
  }
  result.has_core = std::ranges::all_of(run.plan().models, [&](const Model& it) {
    return (run.is_finished() && !run.plan().budget_is_limit) ||
           (has_core(run, side.label, it.label) && has_core(run, run.plan().baseline().label, it.label)) ||
           first_failure(run, run.plan().baseline().label, it.label) != nullptr;
  });
  return result;
}

void note_course(const Run& run, Report& report) {
  const std::string& baseline = run.plan().baseline().label;
  if (!run.is_finished()) {
    const std::string cause = run.end ? run.end->cut_short_by : "it was killed, or is still going";
    // What a run has compared before it was stopped stands, but can never amount to a pass.
    const bool stands = !run.end || run.end->was_interrupted;
    report.reasons.insert(report.reasons.begin(), {baseline, stands ? Effect::inconclusive : Effect::error,
                                                   Ground::unfinished, "the run did not finish: " + cause});
    report.findings.insert(report.findings.begin(),
                           {stands ? Severity::warning : Severity::error, FindingCode::interrupted,
                            fmt::format("the run did not finish: {}. The figures are from what it had "
                                        "measured. To finish it:\nllama-bracket resume {}",
                                        cause, shell_quote(run.folder))});
  }
  for (const auto& it : run.resumptions) {
    report.findings.push_back({Severity::info, FindingCode::resumed,
                               fmt::format("the run was resumed at {}. A bracket that was under way was "
                                           "timed again, since no speed is compared across the gap",
                                           it.created)});
  }
}

void note_spoilt_run(const Run& run, Report& report) {
  for (const Finding& it : run.findings) {
    if (it.code == FindingCode::model_changed)
      report.reasons.push_back({"", Effect::voids_run, Ground::model_changed, it.message});
    if (it.code == FindingCode::after_failed)
      report.reasons.push_back({"", Effect::error, Ground::after_failed, split(it.message, '\n')[0]});
  }
}

void note_plan(const Run& run, Report& report) {
  const Plan& plan = run.plan();
  for (const auto& note : plan.skipped)
    report.findings.push_back({Severity::info, FindingCode::roster_adjusted, note});
  // A sweep's sides mostly have the same story.
  Strings notes;
  std::map<std::string, Strings> sides_of_note;
  for (const auto& model : plan.models) {
    for (const auto& side : plan.sides_for(model)) {
      for (const auto& note : side.notes) {
        add_once(notes, note);
        add_once(sides_of_note[note], side.label);
      }
    }
  }
  for (const auto& note : notes) {
    const auto& sides = sides_of_note[note];
    const bool is_all = sides.size() > 2 && sides.size() == plan.sides.size();
    report.findings.push_back({Severity::info, FindingCode::command_adjusted,
                               fmt::format("{}: {}", is_all ? "every side" : join(sides, ", "), note)});
  }
  Strings urls;
  for (const auto& side : plan.sides) {
    if (side.url) urls.push_back(side.label);
  }
  if (!urls.empty() && run.plan().compares() && std::ranges::any_of(run.launches, &Launch::is_timed)) {
    report.findings.push_back({Severity::info, FindingCode::not_relaunched,
                               fmt::format("{}: a running server is never launched again, so the intervals "
                                           "do not cover how much launches vary",
                                           join(urls, ", "))});
  }
}

// A model that the user serves, and that could not be tried, must not vanish from a pass.
void note_left_out(const Plan& plan, Report& report) {
  report.left_out = plan.left_out;
  const Strings names =
      mapped(filtered(plan.left_out, [](const LeftOut& it) { return !it.is_foreign; }), &LeftOut::model);
  for (const auto& side : names.empty() ? Strings() : plan.judged_sides())
    report.reasons.push_back(
        {side, Effect::limit, Ground::models_left_out,
         fmt::format("{} of the roster could not be run ({})", counted(std::ssize(names), "model"),
                     shorten(join(names, ", "), 80))});
}

void note_needed_budget(const Run& run, Report& report) {
  report.is_partial = !run.is_finished() || std::ranges::any_of(report.untested, &Untested::lacked_time);
  if (report.needed_budget_s && verdict_of(report.reasons) != Verdict::regression)
    report.findings.push_back(
        {Severity::info, FindingCode::out_of_time,
         "to test what did not fit, run it again with\n" + budget_flag(*report.needed_budget_s)});
}

bool is_used(const std::string& pattern, const Report& report) {
  return std::ranges::any_of(report.cases,
                             [&](const CaseResult& it) {
                               return (it.accepted || it.change == Change::not_testable) &&
                                      names_case(pattern, it.check, it.name);
                             }) ||
         std::ranges::any_of(report.untested,
                             [&](const Untested& it) { return names_case(pattern, it.check, "*"); });
}

void assess_model(Assessment assessment, const std::vector<CaseResult>& suspects) {
  const auto checks = assessment.all_checks.in_report_order(&assessment.check_plan());
  const auto call = [&](auto Check::*part, bool has_cases) {
    for (const Check* check : checks) {
      assessment.check = check->name;
      if (check->*part != nullptr && check->has_cases() == has_cases) (check->*part)(assessment);
    }
  };
  assess_launches(assessment);
  assess_offload(assessment);
  assess_builds(assessment);
  for (const Check* check : checks) {
    assessment.check = check->name;
    for (CaseResult& it : first_results(*check, assessment))
      assessment.add(weigh_retries(assessment.run, std::move(it), suspects));
    if (check->has_cases() && check->assess != nullptr) check->assess(assessment);
  }
  assessment.check = k_health;
  assess_health(assessment, suspects);
  assess_samples(assessment);
  call(&Check::assess, false);
  assessment.check.clear();
  assess_cells(assessment);
  for (const bool has_cases : {true, false}) call(&Check::explain, has_cases);
  assess_time(assessment);
  assess_conditions(assessment);
}

// Each gets the levels of its cells' old arms, and those that have a cell come first.
void finish_traces(Report& report) {
  const auto is_of = [](const Cell& cell, const Trace& trace) {
    return cell.metric == trace.metric && cell.workload == trace.workload && cell.model == trace.model;
  };
  std::erase_if(report.traces, [](const Trace& it) { return it.points.empty(); });
  for (auto& trace : report.traces) {
    for (const Cell* cell : pointers_to(report.cells, [&](const Cell& it) { return is_of(it, trace); }))
      append(trace.old_arms, cell->old_arms);
  }
  put_first(report.traces, [&](const Trace& trace) {
    return std::ranges::any_of(report.cells, [&](const Cell& it) { return is_of(it, trace); });
  });
}

}  // namespace

Report judge_run(const CheckList& checks, const Run& run) {
  const Plan& plan = run.plan();
  Report report{.compares = plan.compares(),
                .interleaved = plan.interleave || std::ranges::any_of(run.launches, &Launch::is_interleaved),
                .ranks = plan.ranks,
                .is_quick = plan.is_quick,
                .margin_pct = plan.margin_pct,
                .seed = plan.seed,
                .created = run.manifest.created,
                .version = run.manifest.version,
                .seconds = run.end ? run.end->at_s : elapsed_s(run),
                .folder = run.folder,
                .host = run.manifest.host,
                .findings = run.findings};
  for (const auto& launch : run.launches) {
    if (launch.purpose != Purpose::arm) continue;
    ArmResult& arm = report.arms.emplace_back(
        ArmResult{launch.side, launch.model, launch.id, launch.bracket, {}, launch.log, launch.gpu_layers});
    if (launch.end) {
      arm.ending = launch.end->ending;
      arm.conditions = launch.end->conditions;
    }
    arm.started_s = launch.started_s;
    arm.ended_s = launch.end ? launch.end->at_s : launch.ready_s;
    arm.resumes = resumes_before(run, launch.id);
    arm.is_interleaved = launch.is_interleaved;
  }

  Coverages coverage;
  const auto suspects = find_suspects(checks, run);
  for (const auto& model : plan.models)
    assess_model({{run, model.label}, "", checks, report, coverage}, suspects);
  note_course(run, report);
  find_untested(checks, run, report, coverage);
  note_needed_budget(run, report);
  note_left_out(plan, report);
  suggest_working_command(run, report);
  summarize_models(run, report);
  note_plan(run, report);
  for (const auto& pattern : plan.accepted) {
    if (!is_used(pattern, report))
      report.findings.push_back(
          {Severity::info, FindingCode::accept_unused,
           fmt::format(
               "--accept '{}' matches no case that would fail the run; write CASE, CHECK:CASE or CHECK:*",
               pattern)});
  }

  for (const auto& side : plan.sides) {
    SideResult result = describe_side(run, side);
    if (has(plan.judged_sides(), side.label)) settle(result, report, plan.baseline().label);
    report.sides.push_back(std::move(result));
  }
  if (run.is_finished()) report.accept = accept_value(report);
  note_flips(run, report);
  conclude_sweep(run, report);
  note_spoilt_run(run, report);
  report.verdict = verdict_of(report.reasons, report.policy());
  report.bisect = bisect_command_for(plan, report);
  finish_traces(report);
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  return report;
}

}  // namespace bracket
