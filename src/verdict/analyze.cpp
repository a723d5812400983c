#include "verdict/analyze.hpp"

#include "verdict/assess.hpp"

namespace bracket {
namespace {

std::string why_it_passes(const Report& report, const VerdictNotes& notes, const std::string& side,
                          bool is_roster) {
  if (!notes.why_it_passes.empty()) return notes.why_it_passes;
  if (!report.compares)
    return report.cells.empty() && report.cases.empty() ? "it starts and completes a request"
                                                        : "nothing failed";
  std::vector<const Cell*> faster;
  bool measured = false;
  for (const auto& cell : report.cells) {
    if (cell.side != side || !cell.gated) continue;
    measured = true;
    if (cell.verdict == CellVerdict::faster) faster.push_back(&cell);
  }
  if (!measured) return "nothing that was tested is newly broken; speed was not measured";
  if (faster.empty())
    return fmt::format("nothing is newly broken, and no gated rate is shown to differ by more than {:g}%",
                       report.margin_pct);
  const Cell& best = *std::ranges::max(faster, {}, [](const Cell* it) { return it->gain->estimate; });
  return fmt::format("{}{} is {:.1f}% {}, nothing is newly broken, and no gated rate lost more than {:g}%",
                     is_roster ? "with " + best.model + ", " : "", best.name(), std::abs(*best.delta_pct),
                     best.higher_is_better ? "faster" : "shorter", report.margin_pct);
}

void settle(SideResult& result, const Report& report, const VerdictNotes& notes, const Plan& plan) {
  const std::string& baseline = plan.baseline().label;
  const bool is_roster = plan.models.size() > 1;
  result.verdict = Verdict::pass;
  Strings reasons;
  for (const auto& objection : notes.objections) {
    if ((objection.side != result.side && objection.side != baseline) || objection.verdict < *result.verdict)
      continue;
    if (objection.verdict > *result.verdict) reasons.clear();
    result.verdict = objection.verdict;
    const bool names_model = is_roster && !objection.model.empty();
    add_once(reasons, names_model ? objection.model + ": " + objection.reason : objection.reason);
  }
  result.reason = reasons.empty() ? why_it_passes(report, notes, result.side, is_roster) : reasons[0];
  const auto accepted = std::ranges::count_if(
      report.cases, [&](const CaseResult& it) { return it.accepted && it.side == result.side; });
  result.has_caveat = result.verdict == Verdict::pass && !reasons.empty();
  if (result.has_caveat)
    result.reason =
        fmt::format("{}; but {}", why_it_passes(report, notes, result.side, is_roster), reasons[0]);
  if (accepted > 0 && result.verdict == Verdict::pass)
    result.reason += fmt::format(" (apart from {})", counted(accepted, "accepted case"));
  if (reasons.size() > 1 && result.verdict != Verdict::error)
    result.reason += fmt::format(" (and {} more)", reasons.size() - 1);
}

SideResult describe_side(const Run& run, const Side& side) {
  SideResult result{.side = side.label};
  for (const auto& launch : run.launches) {
    if (launch.side == side.label && result.command.empty()) result.command = launch.command;
  }
  for (const auto& info : run.manifest.servers) {
    if (info.side == side.label && !result.build) result.build = info.build;
  }
  return result;
}

// A run that tested nothing has shown nothing to be safe.
void require_a_test(const Run& run, const Report& report, VerdictNotes& notes) {
  const Plan& plan = run.plan();
  if (std::ranges::any_of(plan.models, [](const Model& model) {
        return model.checks.list.empty() || model.checks.needs.timed_arms;
      }))
    return;
  for (const auto& side : plan.judged_sides()) {
    std::string reason = notes.why_untested;
    bool tested = has(notes.tested_sides, side);
    for (const auto& result : report.cases) {
      if (result.side != side) continue;
      tested |= result.change != Change::not_testable;
      reason = result.summary;
    }
    if (!tested) notes.objections.push_back({side, Verdict::error, "nothing was testable: " + reason});
  }
}

void note_course(const Run& run, Report& report, std::vector<Objection>& objections) {
  const std::string& baseline = run.plan().baseline().label;
  if (!run.is_finished()) {
    const std::string cause = run.end ? run.end->cut_short_by : "it was killed, or is still going";
    objections.push_back({baseline, Verdict::error, "the run did not finish: " + cause});
    report.findings.push_back({Severity::error, FindingCode::interrupted,
                               fmt::format("the run did not finish: {}. The figures are from what it had "
                                           "measured. To finish it:\nllama-bracket resume {}",
                                           cause, shell_quote(run.folder))});
  }
  for (const auto& it : run.resumptions) {
    report.findings.push_back(
        {Severity::info, FindingCode::resumed,
         fmt::format("the run was resumed at {}. The work that was under way was done afresh, and no arm is "
                     "held against one from the other side of the gap",
                     it.created)});
  }
}

// These come last, since they hold for a sweep too.
void note_overriding_faults(Report& report) {
  for (const auto& it : report.findings) {
    if (it.code != FindingCode::model_changed) continue;
    report.verdict = Verdict::error;
    report.reason = it.message;
  }
  for (const auto& it : report.findings) {
    if (it.code != FindingCode::after_failed) continue;
    report.reason = fmt::format("{}. Apart from that, {}: {}", split(it.message, '\n')[0],
                                name_of(report.verdict), report.reason);
    report.verdict = std::max(report.verdict, Verdict::error);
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
                                           "do not cover the luck of a launch",
                                           join(urls, ", "))});
  }
}

void assess_model(Assessment assessment) {
  const auto checks = assessment.all_checks.in_report_order(&assessment.check_plan());
  const auto call = [&](auto Check::*part, bool timed) {
    for (const Check* check : checks) {
      assessment.check = check->name;
      if (check->*part != nullptr && check->timed.has_value() == timed) (check->*part)(assessment);
    }
  };
  assess_launches(assessment);
  assess_builds(assessment);
  call(&Check::assess, false);
  assess_samples(assessment);
  call(&Check::assess, true);
  assess_cells(assessment);
  for (const bool timed : {false, true}) call(&Check::explain, timed);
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
  std::ranges::stable_partition(report.traces, [&](const Trace& trace) {
    return std::ranges::any_of(report.cells, [&](const Cell& it) { return is_of(it, trace); });
  });
}

}  // namespace

Report analyze(const CheckList& checks, const Run& run) {
  const Plan& plan = run.plan();
  Report report{.compares = plan.compares(),
                .interleaved = plan.interleave,
                .ranks = plan.ranks,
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
  }

  VerdictNotes notes;
  note_course(run, report, notes.objections);
  for (const auto& model : plan.models) assess_model({"", checks, run, model.label, report, notes});
  require_a_test(run, report, notes);
  note_plan(run, report);
  for (const auto& pattern : plan.accepted) {
    if (std::ranges::none_of(
            report.cases, [&](const CaseResult& it) { return it.accepted && is_accepted_by(pattern, it); }))
      report.findings.push_back(
          {Severity::info, FindingCode::accept_unused,
           fmt::format(
               "--accept '{}' matches no case that would fail the run; write CASE, CHECK:CASE or CHECK:*",
               pattern)});
  }

  std::optional<Verdict> worst;
  for (const auto& side : plan.sides) {
    SideResult result = describe_side(run, side);
    if (!plan.compares() || side.label != plan.baseline().label) settle(result, report, notes, plan);
    if (result.verdict > worst) {
      worst = result.verdict;
      report.reason =
          plan.sides.size() > 2 ? fmt::format("{}: {}", result.side, result.reason) : result.reason;
    }
    report.sides.push_back(std::move(result));
  }
  report.verdict = worst.value_or(Verdict::error);
  summarize_models(run, notes.objections, report);
  conclude_sweep(run, report);
  note_overriding_faults(report);
  finish_traces(report);
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  return with_sections(checks, std::move(report));
}

Report with_sections(const CheckList& checks, Report report) {
  for (const Check* check : checks.in_report_order()) {
    if (check->present == nullptr) continue;
    Section section = check->present(report);
    section.check = check->name;
    section.is_timed = check->timed.has_value();
    section.run_order = static_cast<std::size_t>(check - checks.all().data());
    report.sections.push_back(std::move(section));
  }
  std::ranges::stable_partition(report.sections, &Section::is_timed);
  return report;
}

}  // namespace bracket
