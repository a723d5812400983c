#include "report/csv.hpp"

#include "report/formats.hpp"

namespace bracket {
namespace {

struct Row {
  CsvField kind, check, model, side, name, metric, unit, old_value, new_value, delta_pct, low_pct, high_pct,
      drift_pct, gated, result, detail;
};

std::string line(const Row& it) {
  return csv_line({it.kind, it.check, it.model, it.side, it.name, it.metric, it.unit, it.old_value,
                   it.new_value, it.delta_pct, it.low_pct, it.high_pct, it.drift_pct, it.gated, it.result,
                   it.detail});
}

Row cell_row(const Cell& cell) {
  return {"cell",
          cell.workload.check,
          cell.model,
          cell.side,
          cell.workload.name,
          name_of(cell.metric),
          name_of(cell.unit),
          cell.old_value,
          cell.new_value,
          cell.delta_pct,
          cell.interval_pct ? cell.interval_pct->front() : CsvField(),
          cell.interval_pct ? cell.interval_pct->back() : CsvField(),
          cell.drift_pct,
          cell.gated ? "true" : "false",
          cell.verdict ? name_of(*cell.verdict) : CsvField()};
}

}  // namespace

std::string render_csv(const Report& report) {
  std::string out =
      "kind,check,model,side,name,metric,unit,old,new,delta_pct,low_pct,high_pct,drift_pct,gated,result,"
      "detail\n";
  out += line(Row{.kind = "verdict", .result = name_of(report.verdict), .detail = report.reason});
  for (const auto& cell : report.cells) out += line(cell_row(cell));
  for (const auto& section : report.sections) {
    for (const auto& [of, name, unit, value] : section.measures)
      out +=
          line(Row{"measure", section.check, of.model, of.side, of.workload, name, name_of(unit), {}, value});
  }
  for (const auto& it : report.cases)
    out += line(Row{.kind = "case",
                    .check = it.check,
                    .model = it.model,
                    .side = it.side,
                    .name = it.name,
                    .result = name_of(it.change),
                    .detail = it.detail});
  for (const auto& it : report.findings)
    out += line(Row{
        .kind = "finding", .name = name_of(it.code), .result = name_of(it.severity), .detail = it.message});
  return out;
}

}  // namespace bracket
