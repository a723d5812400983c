#include "report/page.hpp"

#include <cmath>
#include <set>

#include "base/units.hpp"
#include "harness/case_patterns.hpp"
#include "report/first_screen.hpp"

namespace bracket {
namespace {

void add_sides(Page& page, const Report& report) {
  for (const auto& side : report.sides) {
    Note note{{side.side}};
    Strings facts;
    if (!side.name.empty() && side.name != side.side) facts.push_back(side.name);
    if (side.build && !side.build->version.empty()) facts.push_back("version " + side.build->version);
    facts.push_back(side.build && !side.build->id.empty() ? "checksum " + side.build->id.substr(0, 12)
                    : side.build                          ? "its files cannot be seen from here"
                                                          : "it has not served the model");
    note.text = join(facts, ", ");
    if (side.verdict && report.sides.size() > 2 && !report.ranks)
      note.text += fmt::format(". {}: {}", advice_for(report, *side.verdict, side.side).text, side.reason);
    for (const SideOffload& it : report.offloads) {
      if (it.side != side.side) continue;
      if (!it.offload.is_known() && !report.is_roster())
        note.text += "; no log shows its device (newer builds need -lv 4)";
      if (it.offload.is_known())
        note.verbatim.push_back(report.about(it.model) + "runs on " + describe(it.offload));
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

void add_card(Page& page, const Report& report) {
  constexpr std::size_t k_most_lines = 5;
  if (report.is_log) return;
  const Card& card = report.worst_side().card;
  if (report.ranks || report.verdict == Verdict::error ||
      std::ranges::any_of(report.reasons, &std::string::empty, &Reason::side))
    page.explanation = report.reason == report.headline ? "" : report.reason;
  if (report.ranks || (report.verdict == Verdict::error && !splits_roster(report))) return;
  for (const CardRow& it : card.rows)
    page.card.rows.push_back({{name_of(it.question)}, it.phrase(), {it.detail}});
  const Strings not_tested = card.not_tested.empty() ? Strings() : Strings{join(card.not_tested, "; ")};
  for (const auto& [label, lines] :
       {std::pair{"changed", &card.changed}, {"caveat", &card.caveats}, {"not tested", &not_tested}}) {
    for (std::size_t i = 0; i < std::min(lines->size(), k_most_lines); ++i) {
      const std::size_t more = i + 1 == k_most_lines ? lines->size() - k_most_lines : 0;
      page.card.rows.push_back(
          {{label}, {(*lines)[i] + (more > 0 ? fmt::format(" (and {} more)", more) : "")}});
    }
  }
}

void add_cures(Page& page, const Report& report) {
  const auto cured =
      pointers_to(report.cases, [](const CaseResult& it) { return it.blocks && !it.cure.empty(); });
  for (const auto& alike : grouped(cured, &CaseResult::cure)) {
    Strings names;
    for (const CaseResult* it : alike) add_once(names, it->name);
    page.next_steps.push_back({{"cure"},
                               fmt::format("a default has changed. With this flag, {} passes {} again",
                                           report.worst_side().name, shorten(join(names, ", "), 120)),
                               {alike[0]->cure}});
  }
}

void add_paste_lines(Page& page, const Report& report) {
  for (const bool passes : {true, false}) {
    Note note{
        {passes ? "switch" : "keep"},
        fmt::format(
            "serve these with {}. The lines are as tested, so put back any key, log file or slot folder",
            report.sides[passes ? 1 : 0].name)};
    for (const ModelResult& it : report.models) {
      if (!it.config.empty() && (it.verdict == Verdict::pass) == passes)
        append(note.verbatim, {"# " + it.model, it.config});
    }
    if (!note.verbatim.empty()) page.next_steps.push_back(std::move(note));
  }
}

// Empty when only a whole run shows the failure.
std::string cases_to_rerun(const CaseResult& failing) {
  if (failing.lead_in && failing.lead_in->empty()) return "";
  Strings patterns = mapped(failing.lead_in.value_or(std::vector<CaseId>()),
                            [](const CaseId& it) { return pattern_for(it.check, it.name); });
  patterns.push_back(pattern_for(failing.check, failing.name));
  return join(patterns, ",");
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
    case FindingCode::out_of_time:
      return "more time";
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
  add_cures(page, report);
  if (splits_roster(report)) add_paste_lines(page, report);
  if (report.how_to_switch) steps.push_back(*report.how_to_switch);
  for (const auto& section : report.sections) append(steps, section.advice);
  for (const Finding& it : report.findings) {
    if (const std::string label = step_label(report, it); !label.empty())
      steps.emplace_back(finding_note(it)).label = {label};
  }
  const auto failures = failures_worst_first(report);
  if (!failures.empty() && failures[0]->blocks && report.verdict != Verdict::error && !report.ranks &&
      !cases_to_rerun(*failures[0]).empty())
    steps.push_back({{"rerun"},
                     "to try a fix on just that case, add this to the command",
                     {"--case " + shell_quote(cases_to_rerun(*failures[0]))}});
  const bool is_all_cured =
      std::ranges::any_of(report.cases, &CaseResult::blocks) &&
      std::ranges::all_of(report.cases, [](const CaseResult& it) { return !it.blocks || !it.cure.empty(); });
  if (!report.bisect.empty() && !is_all_cured)
    steps.push_back({{"bisect"},
                     "this finds what brought it, and with -o issue it writes the bug report",
                     {report.bisect}});
  if (!report.accept.empty() && report.verdict != Verdict::pass)
    steps.push_back({{"accept"},
                     "if you can live with these cases, add this to the command",
                     {"--accept " + shell_quote(report.accept)}});
}

}  // namespace

Page lay_out(const Report& report) {
  Page page{.verdict = report.advice, .reason = report.is_log ? report.reason : report.headline};
  add_card(page, report);
  add_sides(page, report);
  add_overviews(page, report);
  if (report.ranks || report.is_roster()) std::swap(page.ranking, page.overviews);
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
