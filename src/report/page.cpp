#include "report/page.hpp"

#include <cmath>
#include <set>

#include "base/units.hpp"
#include "harness/case_patterns.hpp"

namespace bracket {
namespace {

Phrase answer(const Alternatives& choice, Verdict verdict, bool gains, bool has_caveat) {
  if (verdict == Verdict::regression) return {"NO, " + choice.leave, Tone::bad};
  if (verdict == Verdict::inconclusive)
    return {"INCONCLUSIVE, cannot tell whether to " + choice.act, Tone::unsure};
  return {(gains ? "YES, " + choice.act : "PASS, no harm and no proven gain if you " + choice.act) +
              (has_caveat ? ", with a caveat" : ""),
          has_caveat ? Tone::unsure : Tone::good};
}

Phrase headline(const Report& report, Verdict verdict, const std::string& side) {
  const bool gains = std::ranges::any_of(report.cells, [&](const Cell& cell) {
    return cell.gated && cell.verdict == CellVerdict::faster && (side.empty() || cell.side == side);
  });
  const bool has_caveat = std::ranges::any_of(
      report.sides, [&](const SideResult& it) { return it.has_caveat && (side.empty() || it.side == side); });
  if (report.choice && verdict != Verdict::error) return answer(*report.choice, verdict, gains, has_caveat);
  if (verdict == Verdict::pass && has_caveat) return {"PASS, with a caveat", Tone::unsure};
  switch (verdict) {
    case Verdict::pass:
      return {!report.compares ? "PASS" : gains ? "PASS, switch" : "PASS, safe to switch", Tone::good};
    case Verdict::regression:
      return {report.compares ? "REGRESSION, do not switch" : "FAILED", Tone::bad};
    case Verdict::inconclusive:
      return {"INCONCLUSIVE, cannot tell", Tone::unsure};
    case Verdict::error:
      break;
  }
  return {"ERROR, could not measure", Tone::bad};
}

void add_sides(Page& page, const Report& report) {
  for (const auto& side : report.sides) {
    Note note{{side.side}};
    if (side.build && !side.build->id.empty()) {
      note.text = fmt::format("code {} ({})", side.build->id.substr(0, 12),
                              counted(std::ssize(side.build->files), "file"));
    } else {
      note.text = "code not identified";
    }
    if (side.build && !side.build->version.empty()) note.text += ", calls itself " + side.build->version;
    if (side.verdict && report.sides.size() > 2 && !report.ranks)
      note.text += fmt::format(". {}: {}", headline(report, *side.verdict, side.side).text, side.reason);
    for (const SideOffload& it : report.offloads) {
      if (it.side == side.side && (it.offload.is_known() || !report.is_roster()))
        note.verbatim.push_back(report.about(it.model) +
                                (it.offload.is_known()
                                     ? "runs on " + describe(it.offload)
                                     : "no log shows its device (newer builds need -lv 4)"));
    }
    if (!side.command.empty()) note.verbatim.push_back(side.command);
    // With one side there is room to say what it is made of.
    for (const auto& file : side.build && !report.compares && report.lists_build_files
                                ? side.build->files
                                : std::vector<BuildFile>()) {
      note.verbatim.push_back(fmt::format("{}  {}", file.sha256.substr(0, 12), file.path));
    }
    note.is_detail = report.ranks && side.verdict && !has(report.best, side.side);
    page.sides.push_back(std::move(note));
  }
}

Note finding_note(const Finding& finding) {
  const Tone tone = finding.severity == Severity::error     ? Tone::bad
                    : finding.severity == Severity::warning ? Tone::unsure
                                                            : Tone::quiet;
  const auto lines = split(finding.message, '\n');
  return {{finding.severity == Severity::info ? "note" : name_of(finding.severity), tone},
          lines[0],
          {lines.begin() + 1, lines.end()}};
}

// Empty for a finding that does not say what to do next.
std::string step_label(const Report& report, const Finding& finding) {
  switch (finding.code) {
    case FindingCode::flag_refused:
      return "fix";
    case FindingCode::fails_on_both:
      return "already broken";
    case FindingCode::interrupted:
      return "resume";
    case FindingCode::best_saved:
      return "keep";
    case FindingCode::undecided:
      return report.verdict == Verdict::inconclusive ? "decide" : "";
    default:
      return "";
  }
}

void add_next_steps(Page& page, const Report& report) {
  auto& steps = page.next_steps;
  for (const auto& section : report.sections) append(steps, section.advice);
  for (const Finding& it : report.findings) {
    if (const std::string label = step_label(report, it); !label.empty())
      steps.emplace_back(finding_note(it)).label = {label};
  }
  const auto failures = failures_worst_first(report);
  if (!failures.empty() && failures[0]->blocks && report.verdict != Verdict::error && !report.ranks)
    steps.push_back({{"rerun"},
                     "to try a fix on just that case, add this to the command",
                     {"--case " + shell_quote(pattern_for(failures[0]->check, failures[0]->name))}});
  if (!report.bisect.empty())
    steps.push_back(
        {{"bisect"}, "this finds the commit, and with -o issue it writes the bug report", {report.bisect}});
  if (!report.accept.empty() && report.verdict != Verdict::pass)
    steps.push_back({{"accept"},
                     "if you can live with these cases, add this to the command",
                     {"--accept " + shell_quote(report.accept)}});
}

}  // namespace

Page lay_out(const Report& report) {
  Page page{.verdict = headline(report, report.verdict, ""), .reason = report.reason};
  add_sides(page, report);
  if (report.ranks && report.verdict == Verdict::pass) page.verdict = {"RANKED", Tone::good};
  add_overviews(page, report);
  if (report.ranks) std::swap(page.ranking, page.overviews);
  add_broken(page, report);
  add_next_steps(page, report);
  add_cells(page, report);
  for (const bool timed : {true, false}) {
    if (!timed) {
      add_changes(page, report);
      add_cases(page, report);
    }
    for (const auto& section : report.sections) {
      if (section.is_timed == timed) append(page.tables, section.tables);
    }
  }
  std::set<std::string> told;  // in a sweep, each candidate may give the same
  for (const auto& finding : report.findings) {
    const auto is_its_row = [&](const LeftOut& it) { return finding.message == it.note(); };
    if (std::ranges::any_of(report.left_out, is_its_row) || !step_label(report, finding).empty() ||
        !told.insert(finding.message).second)
      continue;
    (finding.severity == Severity::error ? page.errors : page.notes).push_back(finding_note(finding));
  }
  if (report.is_log) {
    page.verdict = {"LOG"};
    page.sides.clear();
    return page;
  }
  page.footer.push_back(fmt::format("{}; took {}, seed {}", hardware_name(report.host),
                                    format_seconds(report.seconds), report.seed));
  if (!report.folder.empty()) page.footer.push_back("Records and logs: " + report.folder);
  return page;
}

void add_builds_and_host(Page& page, const Report& report) {
  if (report.is_log) return;
  for (std::size_t i = 0; i < page.sides.size(); ++i) {
    if (const auto& build = report.sides[i].build; build && !build->cpu_features.empty())
      page.sides[i].text += "; built for " + build->cpu_features;
  }
  page.footer.insert(page.footer.begin() + 1, fmt::format("{}; {}; llama-bracket {}", report.host.system,
                                                          report.created, report.version));
}

}  // namespace bracket
