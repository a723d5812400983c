#include "base/units.hpp"
#include "report/page.hpp"

namespace bracket {
namespace {

std::vector<Phrase> cell_row(const Cell& cell, bool compares, bool is_first) {
  const std::string metric = fmt::format("{} {}", name_of(cell.metric),
                                         cell.unit == Unit::tokens_per_s ? "t/s" : name_of(cell.unit));
  std::vector<Phrase> row = {
      {has(std::array{Metric::prefill, Metric::throughput, Metric::conversation}, cell.metric) ||
               cell.workload.is_part() || is_first
           ? cell.workload.name
           : ""},
      {metric}};
  if (compares) row.push_back({figure(cell.old_value)});
  row.push_back({figure(cell.new_value)});
  if (!compares) return row;
  row.push_back({cell.delta_pct ? signed_pct(*cell.delta_pct) : "-"});
  row.push_back({cell.interval_text()});
  row.push_back({cell.drift_pct ? fmt::format("{:.1f}%", *cell.drift_pct) : "-"});
  row.push_back({!cell.within_drift   ? ""
                 : *cell.within_drift ? "within drift"
                                      : "beyond drift",
                 Tone::quiet});
  row.push_back(cell_verdict(cell));
  for (auto& phrase : row) phrase.tone = cell.can_regress() ? phrase.tone : Tone::quiet;
  return row;
}

// Such a row would seem to contradict itself.
std::string drift_remark(const Cell& cell) {
  const bool names_change =
      cell.verdict == CellVerdict::faster || cell.verdict == CellVerdict::slower || cell.leans != 0;
  if (!cell.can_regress() || !names_change || !cell.within_drift.value_or(false)) return "";
  return fmt::format(
      "within drift, because drift is the gap between old's best and worst launch. The verdict compares each "
      "{}, which cancels most drift",
      cell.is_interleaved ? "request with the one next to it" : "launch with those next to it");
}

Table cell_table(const Report& report, const std::string& model, const std::string& side,
                 const std::string& kind) {
  Table table{.title = model + kind, .columns = {{"workload"}, {"metric"}}};
  if (!report.compares) {
    table.columns.push_back({side, true});
    return table;
  }
  Strings counts;
  for (const bool is_interleaved : {false, true}) {
    const auto count = std::ranges::count_if(report.arms, [&](const ArmResult& it) {
      return it.model == model && it.side == side && it.bracket != k_cases_bracket &&
             it.is_interleaved == is_interleaved;
    });
    if (count > 0) counts.push_back(counted(count, is_interleaved ? "interleaved round" : "bracket"));
  }
  table.title += fmt::format(": {}, margin {:g}%", counts.empty() ? "0 brackets" : join(counts, " and "),
                             report.margin_pct);
  table.columns.insert(table.columns.end(), {{report.sides[0].side, true},
                                             {side, true},
                                             {"change", true},
                                             {"95% interval", true},
                                             {"drift", true},
                                             {"change is"},
                                             {"verdict"}});
  return table;
}

}  // namespace

Phrase cell_verdict(const Cell& cell) {
  if (!cell.is_measured())
    return {cell.new_value   ? "no valid old"
            : cell.old_value ? "no valid new"
                             : "no valid sample",
            cell.must_be_decided() ? Tone::bad : Tone::quiet};
  if (!cell.can_regress()) return {"not judged", Tone::quiet};
  switch (*cell.verdict) {
    case CellVerdict::faster:
      return {"faster", Tone::good};
    case CellVerdict::no_loss:
      return {cell.leans > 0                                    ? "probably faster"
              : cell.gain->estimate + cell.gain->half_width < 0 ? "within margin"
                                                                : "no loss",
              Tone::good};
    case CellVerdict::slower:
      return {"slower", Tone::bad};
    case CellVerdict::inconclusive:
      break;
  }
  return {cell.leans < 0 ? "probably slower" : "inconclusive",
          cell.must_be_decided() ? Tone::unsure : Tone::quiet};
}

void add_cells(Page& page, const Report& report) {
  const Cell* previous = nullptr;
  for (const auto& cell : report.cells) {
    if (previous == nullptr || previous->model != cell.model || previous->side != cell.side ||
        previous->workload.check != cell.workload.check)
      page.tables.push_back(cell_table(report, cell.model, cell.side, cell.caption));
    page.tables.back().is_detail = report.ranks || (report.compares && report.is_roster());
    page.tables.back().rows.push_back(cell_row(cell, report.compares, page.tables.back().rows.empty()));
    page.tables.back().remarks.push_back(drift_remark(cell));
    previous = &cell;
  }
  for (Table& table : page.tables) {
    if (std::ranges::all_of(table.remarks, &std::string::empty)) table.remarks.clear();
  }
}

}  // namespace bracket
