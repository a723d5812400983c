#include "verdict/analyze.hpp"

#include <fmt/core.h>

#include "check/assessment.hpp"
#include "check/traces.hpp"
#include "util/text.hpp"
#include "verdict/summary.hpp"

namespace bracket {
namespace {

std::string why_it_passes(const Report& report, const std::string& side, bool is_roster) {
  if (!report.compares && !report.load.empty()) {
    const auto& found = report.saturation;
    return "every request completed" + (found.size() == 1 ? "; " + found[0].reason : "");
  }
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
  const Cell& best = **std::ranges::max_element(
      faster, [](const auto* a, const auto* b) { return a->gain->estimate < b->gain->estimate; });
  return fmt::format(
      "{}{} at {} is {:.1f}% {}, nothing is newly broken, and no gated rate lost more than {:g}%",
      is_roster ? "with " + best.model + ", " : "", name_of(best.metric), workload_name(best.workload),
      std::abs(*best.delta_pct), best.higher_is_better ? "faster" : "shorter", report.margin_pct);
}

void settle(SideResult& result, const Report& report, const std::vector<Objection>& objections,
            const Plan& plan) {
  const std::string& baseline = plan.baseline().label;
  const bool is_roster = plan.models.size() > 1;
  result.verdict = Verdict::pass;
  std::vector<std::string> reasons;
  for (const auto& objection : objections) {
    if ((objection.side != result.side && objection.side != baseline) || objection.verdict < *result.verdict)
      continue;
    if (objection.verdict > *result.verdict) reasons.clear();
    result.verdict = objection.verdict;
    const bool names_model = is_roster && !objection.model.empty();
    add_once(reasons, names_model ? objection.model + ": " + objection.reason : objection.reason);
  }
  result.reason = reasons.empty() ? why_it_passes(report, result.side, is_roster) : reasons[0];
  const auto accepted = std::ranges::count_if(
      report.cases, [&](const CaseResult& it) { return it.accepted && it.side == result.side; });
  result.has_caveat = result.verdict == Verdict::pass && !reasons.empty();
  if (result.has_caveat)
    result.reason = fmt::format("{}; but {}", why_it_passes(report, result.side, is_roster), reasons[0]);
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
void require_a_test(const Run& run, const Report& report, std::vector<Objection>& objections) {
  const Plan& plan = run.plan();
  if (std::ranges::any_of(plan.models, [](const Model& model) {
        return model.checks.list.empty() || model.checks.is_timed();
      }))
    return;
  for (std::size_t i = plan.compares() ? 1 : 0; i < plan.sides.size(); ++i) {
    const std::string& side = plan.sides[i].label;
    std::string reason = plan.models[0].checks.list == std::vector{Check::memory}
                             ? "memory cannot be read at a URL"
                             : "no case is for these checks";
    bool tested = std::ranges::any_of(report.memory, [&](const MemoryResult& it) {
      return it.side == side && plan.checks(it.model).list == std::vector{Check::memory};
    });
    for (const auto& result : report.cases) {
      if (result.side != side) continue;
      tested |= result.change != Change::not_testable;
      reason = result.summary;
    }
    if (!tested) objections.push_back({side, Verdict::error, "nothing was testable: " + reason});
  }
}

void note_course(const Run& run, Report& report, std::vector<Objection>& objections) {
  const std::string& baseline = run.plan().baseline().label;
  if (!run.is_finished()) {
    const std::string cause = run.end ? run.end->cut_short_by : "it was killed, or is still going";
    objections.push_back({baseline, Verdict::error, "the run did not finish: " + cause});
    report.findings.push_back({Severity::error, "interrupted",
                               fmt::format("the run did not finish: {}. The figures are from what it had "
                                           "measured. To finish it:\nllama-bracket resume {}",
                                           cause, shell_quote(run.folder))});
  }
  for (const auto& it : run.resumptions) {
    report.findings.push_back(
        {Severity::info, "resumed",
         fmt::format("the run was resumed at {}. The work that was under way was done afresh, and "
                     "no arm is held against one from the other side of the gap",
                     it.created)});
  }
}

// These come last, since they hold for a sweep too.
void note_overriding_faults(Report& report) {
  for (const auto& it : report.findings) {
    if (it.code != k_model_changed) continue;
    report.verdict = Verdict::error;
    report.reason = it.message;
  }
  for (const auto& it : report.findings) {
    if (it.code != k_after_failed) continue;
    report.reason = fmt::format("{}. Apart from that, {}: {}", split(it.message, '\n')[0],
                                name_of(report.verdict), report.reason);
    report.verdict = std::max(report.verdict, Verdict::error);
  }
}

void note_plan(const Run& run, Report& report) {
  const Plan& plan = run.plan();
  for (const auto& note : plan.skipped) report.findings.push_back({Severity::info, "roster_adjusted", note});
  // A sweep's sides mostly have the same story.
  std::vector<std::string> notes;
  std::map<std::string, std::vector<std::string>> sides_of_note;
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
    report.findings.push_back({Severity::info, "command_adjusted",
                               fmt::format("{}: {}", is_all ? "every side" : join(sides, ", "), note)});
  }
  std::vector<std::string> urls;
  for (const auto& side : plan.sides) {
    if (side.url) urls.push_back(side.label);
  }
  if (!urls.empty() && run.plan().compares() && (!run.samples.empty() || !run.load_passes.empty())) {
    report.findings.push_back({Severity::info, "not_relaunched",
                               fmt::format("{}: a running server is never launched again, so the intervals "
                                           "do not cover the luck of a launch",
                                           join(urls, ", "))});
  }
}

}  // namespace

Report analyze(const Run& run) {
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

  std::vector<Objection> objections;
  note_course(run, report, objections);
  for (const auto& model : plan.models) {
    const Assessment assessment{run, model.label, report, objections};
    for (const auto assess : {assess_launches, assess_builds, assess_parser, assess_tools, assess_api,
                              assess_recall, assess_cache, assess_memory, assess_samples, assess_load,
                              assess_cells, assess_drafting, assess_conditions})
      assess(assessment);
  }
  require_a_test(run, report, objections);
  note_plan(run, report);
  for (const auto& pattern : plan.accepted) {
    if (std::ranges::none_of(
            report.cases, [&](const CaseResult& it) { return it.accepted && is_accepted_by(pattern, it); }))
      report.findings.push_back(
          {Severity::info, "accept_unused",
           fmt::format(
               "--accept '{}' matches no case that would fail the run; write CASE, CHECK:CASE or CHECK:*",
               pattern)});
  }

  std::optional<Verdict> worst;
  for (const auto& side : plan.sides) {
    SideResult result = describe_side(run, side);
    if (!plan.compares() || side.label != plan.baseline().label) settle(result, report, objections, plan);
    if (result.verdict > worst) {
      worst = result.verdict;
      report.reason =
          plan.sides.size() > 2 ? fmt::format("{}: {}", result.side, result.reason) : result.reason;
    }
    report.sides.push_back(std::move(result));
  }
  report.verdict = worst.value_or(Verdict::error);
  summarize_models(run, objections, report);
  conclude_sweep(run, report);
  note_overriding_faults(report);
  report.traces = traces_of(run, report);
  std::ranges::stable_sort(report.findings,
                           [](const Finding& a, const Finding& b) { return a.severity < b.severity; });
  return report;
}

}  // namespace bracket
