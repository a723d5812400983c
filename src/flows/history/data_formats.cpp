#include "base/json_fields.hpp"
#include "flows/history/formats.hpp"
#include "report/csv.hpp"

namespace bracket {
namespace {

Json series_json(const History& history, const HistorySeries& series) {
  Json points = Json::array();
  for (const auto& it : series.points) {
    const RunSummary& run = history.runs[it.run];
    points.push_back({{"run", run.name},
                      {"created", run.created},
                      {"value", it.value},
                      {"delta_pct", encode(it.delta_pct)},
                      {"verdict", encode(it.verdict)},
                      {"changed", it.changed}});
  }
  Json changes = Json::array();
  for (const auto& it : series.shifts) {
    const auto when = [&](std::size_t run) { return history.runs[run].created; };
    changes.push_back({{"kind", encode(it.kind)},
                       {"basis", encode(it.basis)},
                       {"change_pct", it.change_pct},
                       {"is_loss", it.is_loss},
                       {"run", history.runs[it.began].name},
                       {"began", when(it.began)},
                       {"earliest", when(it.earliest)},
                       {"latest", when(it.latest)},
                       {"until", when(it.until)},
                       {"ambiguous", it.is_ambiguous},
                       {"across", it.across},
                       {"message", it.message}});
  }
  return {{"model", series.model},
          {"side", series.side},
          {"is_baseline", series.is_baseline},
          {"workload", series.workload},
          {"metric", encode(series.metric)},
          {"unit", series.unit},
          {"changes", std::move(changes)},
          {"points", std::move(points)}};
}

}  // namespace

std::string render_json(const History& history) {
  Json runs = Json::array();
  for (std::size_t i = 0; i < history.runs.size(); ++i) {
    const RunSummary& run = history.runs[i];
    runs.push_back({{"run", run.name},
                    {"created", run.created},
                    {"verdict", encode(run.verdict)},
                    {"reason", run.reason},
                    {"hardware", run.hardware},
                    {"changed", history.changes[i]}});
  }
  Json series = Json::array();
  for (const auto& it : history.series) series.push_back(series_json(history, it));
  return to_text({{"format", k_format},
                  {"folder", history.folder},
                  {"runs", std::move(runs)},
                  {"series", std::move(series)},
                  {"unreadable", history.unreadable}},
                 2) +
         "\n";
}

std::string render_csv(const History& history) {
  std::string out = "created,run,verdict,model,side,workload,metric,unit,value,delta_pct,changed\n";
  for (const auto& series : history.series) {
    for (const auto& point : series.points) {
      const RunSummary& run = history.runs[point.run];
      out += csv_line({run.created, run.name, name_of(run.verdict), series.model, series.side,
                       series.workload, name_of(series.metric), series.unit, point.value, point.delta_pct,
                       join(point.changed, ", ")});
    }
  }
  return out;
}

}  // namespace bracket
