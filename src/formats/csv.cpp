#include <fmt/core.h>

#include "formats/formats.hpp"
#include "formats/measures.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

struct Field {
  Field() = default;
  // A spreadsheet takes text that begins with = + - or @ for a formula, unless a quote stands before it.
  // Where semicolons part the columns, that holds after each of those too.
  Field(std::string_view value) {
    bool begins = true;
    for (const char letter : printable(value)) {
      if (begins && contains("=+-@", {&letter, 1})) text += '\'';
      text += letter == '"' ? "\"\"" : std::string(1, letter);
      begins = letter == ';' || (begins && (letter == ' ' || letter == '"'));
    }
    if (text.find_first_of(",\"") != std::string::npos) text = '"' + text + '"';
  }
  Field(const std::string& value) : Field(std::string_view(value)) {}
  Field(const char* value) : Field(std::string_view(value)) {}
  Field(std::optional<double> value) : text(value ? fmt::format("{:.8g}", *value) : "") {}
  Field(double value) : Field(std::optional(value)) {}

  std::string text;
};

std::string line(std::initializer_list<Field> fields) {
  std::string out;
  for (const Field& field : fields) out += field.text + ",";
  out.back() = '\n';
  return out;
}

struct Row {
  Field kind, check, model, side, name, metric, unit, old_value, new_value, delta_pct, low_pct, high_pct,
      drift_pct, gated, result, detail;
};

std::string line(const Row& it) {
  return line({it.kind, it.check, it.model, it.side, it.name, it.metric, it.unit, it.old_value, it.new_value,
               it.delta_pct, it.low_pct, it.high_pct, it.drift_pct, it.gated, it.result, it.detail});
}

Row cell_row(const Cell& cell) {
  return {"cell",
          check_of(cell),
          cell.model,
          cell.side,
          workload_name(cell.workload),
          name_of(cell.metric),
          cell.unit,
          cell.old_value,
          cell.new_value,
          cell.delta_pct,
          cell.interval_pct ? cell.interval_pct->front() : Field(),
          cell.interval_pct ? cell.interval_pct->back() : Field(),
          cell.drift_pct,
          cell.gated ? "true" : "false",
          cell.verdict ? name_of(*cell.verdict) : Field()};
}

}  // namespace

std::string render_csv(const Report& report) {
  std::string out =
      "kind,check,model,side,name,metric,unit,old,new,delta_pct,low_pct,high_pct,drift_pct,gated,result,"
      "detail\n";
  out += line(Row{.kind = "verdict", .result = name_of(report.verdict), .detail = report.reason});
  for (const auto& cell : report.cells) out += line(cell_row(cell));
  for (const auto& it : measures_of(report))
    out += line(Row{"measure", it.check, it.model, it.side, it.workload, it.name, it.unit, {}, it.value});
  for (const auto& it : report.cases)
    out += line(Row{.kind = "case",
                    .check = it.check,
                    .model = it.model,
                    .side = it.side,
                    .name = it.name,
                    .result = name_of(it.change),
                    .detail = it.detail});
  for (const auto& it : report.findings)
    out +=
        line(Row{.kind = "finding", .name = it.code, .result = name_of(it.severity), .detail = it.message});
  return out;
}

std::string render_csv(const History& history) {
  std::string out = "created,run,verdict,model,side,workload,metric,unit,value,delta_pct,changed\n";
  for (const auto& series : history.series) {
    for (const auto& point : series.points) {
      const RunSummary& run = history.runs[point.run];
      out += line({run.created, run.name, name_of(run.verdict), series.model, series.side, series.workload,
                   name_of(series.metric), series.unit, point.value, point.delta_pct,
                   join(point.changed, ", ")});
    }
  }
  return out;
}

}  // namespace bracket
