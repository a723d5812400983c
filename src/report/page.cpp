#include "report/page.hpp"

#include <fmt/core.h>

#include <cmath>

#include "report/case_notes.hpp"
#include "report/overviews.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

Phrase headline(const Report& report, Verdict verdict, const std::string& side) {
  const bool gains = std::any_of(report.speed.begin(), report.speed.end(), [&](const SpeedCell& cell) {
    return cell.gated && cell.verdict == CellVerdict::faster && (side.empty() || cell.side == side);
  });
  const bool has_caveat = std::any_of(report.sides.begin(), report.sides.end(), [&](const SideResult& it) {
    return it.has_caveat && (side.empty() || it.side == side);
  });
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

Phrase cell_verdict(const SpeedCell& cell) {
  if (!cell.is_measured())
    return {cell.new_value   ? "no valid old"
            : cell.old_value ? "no valid new"
                             : "no valid sample",
            cell.gated ? Tone::bad : Tone::quiet};
  if (!cell.gated) return {"shown only", Tone::quiet};
  switch (*cell.verdict) {
    case CellVerdict::faster:
      return {"faster", Tone::good};
    case CellVerdict::no_loss:
      return {cell.leans > 0                  ? "no loss, faster?"
              : cell.interval_pct->back() < 0 ? "within margin"
                                              : "no loss",
              Tone::good};
    case CellVerdict::slower:
      return {"slower", Tone::bad};
    case CellVerdict::inconclusive:
      break;
  }
  return {cell.leans < 0 ? "inconclusive, slower?" : "inconclusive", Tone::unsure};
}

std::vector<Phrase> speed_row(const SpeedCell& cell, bool compares) {
  const std::string metric =
      fmt::format("{} {}", name_of(cell.metric), cell.unit == "tokens/s" ? "t/s" : cell.unit);
  std::vector<Phrase> row = {{cell.metric == Metric::prefill ? workload_name(cell.workload) : ""}, {metric}};
  if (compares) row.push_back({figure(cell.old_value)});
  row.push_back({figure(cell.new_value)});
  if (!compares) return row;
  row.push_back({cell.delta_pct ? signed_pct(*cell.delta_pct) : "-"});
  row.push_back({cell.interval_pct ? fmt::format("{} to {}", signed_pct(cell.interval_pct->front()),
                                                 signed_pct(cell.interval_pct->back()))
                                   : "-"});
  row.push_back({cell.drift_pct ? fmt::format("{:.1f}%", *cell.drift_pct) : "-"});
  row.push_back({!cell.within_drift   ? ""
                 : *cell.within_drift ? "within drift"
                                      : "beyond drift",
                 Tone::quiet});
  row.push_back(cell_verdict(cell));
  for (auto& phrase : row) phrase.tone = cell.gated ? phrase.tone : Tone::quiet;
  return row;
}

Table speed_table(const Report& report, const std::string& model, const std::string& side) {
  Table table{.title = model, .columns = {{"workload"}, {"metric"}}};
  if (!report.compares) {
    table.columns.push_back({side, true});
    return table;
  }
  int brackets = 0;
  for (const auto& arm : report.arms)
    brackets = arm.model == model && arm.side == side ? arm.bracket : brackets;
  table.title +=
      fmt::format(": {}, margin {:g}%",
                  counted(brackets, report.interleaved ? "interleaved round" : "bracket"), report.margin_pct);
  table.columns.insert(table.columns.end(), {{report.sides[0].side, true},
                                             {side, true},
                                             {"change", true},
                                             {"95% interval", true},
                                             {"drift", true},
                                             {"change is"},
                                             {"verdict"}});
  return table;
}

void add_speed(Page& page, const Report& report) {
  const SpeedCell* previous = nullptr;
  for (const auto& cell : report.speed) {
    if (previous == nullptr || previous->model != cell.model || previous->side != cell.side)
      page.tables.push_back(speed_table(report, cell.model, cell.side));
    page.tables.back().is_detail = report.ranks;
    page.tables.back().rows.push_back(speed_row(cell, report.compares));
    previous = &cell;
  }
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
    if (!side.command.empty()) note.verbatim.push_back(side.command);
    // With one side there is room to say what it is made of.
    for (const auto& file : side.build && !report.compares ? side.build->files : std::vector<BuildFile>()) {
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
  return {{finding.severity == Severity::info ? "note" : std::string(name_of(finding.severity)), tone},
          lines[0],
          {lines.begin() + 1, lines.end()}};
}

}  // namespace

std::string figure(std::optional<double> value) {
  if (!value) return "-";
  return fmt::format("{:.{}f}", *value, *value >= 1000 ? 0 : *value >= 10 ? 1 : *value >= 1 ? 2 : 3);
}

std::string signed_pct(double value) {
  return std::abs(value) < 0.05 ? "0.0%" : fmt::format("{:+.1f}%", value);
}

Page lay_out(const Report& report) {
  Page page{.verdict = headline(report, report.verdict, ""), .reason = report.reason};
  add_sides(page, report);
  if (report.ranks && report.verdict == Verdict::pass) page.verdict = {"RANKED", Tone::good};
  add_overviews(page, report);
  add_cases(page, report);
  add_speed(page, report);
  for (const auto& finding : report.findings) page.notes.push_back(finding_note(finding));
  const Host& host = report.host;
  page.footer.push_back(fmt::format("{}, {}, {:.0f} GiB{}{}; took {}, seed {}", host.cpu,
                                    counted(host.cores, "core"), host.memory_mib / 1024,
                                    host.gpus.empty() ? "" : "; ", join(host.gpus, "; "),
                                    format_seconds(report.seconds), report.seed));
  if (!report.folder.empty()) page.footer.push_back("Records and logs: " + report.folder);
  return page;
}

}  // namespace bracket
