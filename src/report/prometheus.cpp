#include <ctime>

#include "report/formats.hpp"
#include "report/page.hpp"

namespace bracket {
namespace {

using Labels = std::vector<std::pair<const char*, std::string>>;

// node_exporter refuses a whole file for one repeated series, or one family in two places.
class Gauges {
 public:
  void add(const std::string& name, const std::string& help, const Labels& labels,
           std::optional<double> value) {
    if (!value) return;
    Strings pairs;
    for (const auto& [label, text] : labels) {
      if (!text.empty())
        pairs.push_back(fmt::format("{}=\"{}\"", label,
                                    replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\"")));
    }
    Family& family = m_families["llama_bracket_" + name];
    family.help = help;
    family.series.emplace(pairs.empty() ? "" : "{" + join(pairs, ",") + "}", *value);
  }

  std::string text() const {
    std::string out;
    for (const auto& [name, family] : m_families) {
      out += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name, family.help);
      for (const auto& [labels, value] : family.series)
        out += fmt::format("{}{} {:.12g}\n", name, labels, value);
    }
    return out;
  }

 private:
  struct Family {
    std::string help;
    std::map<std::string, double> series;
  };
  std::map<std::string, Family> m_families;
};

// Prometheus wants base units, in the name.
void add_figure(Gauges& gauges, const std::string& family, Unit unit, const Labels& labels,
                std::optional<double> value) {
  static const std::map<Unit, std::pair<const char*, double>> k_units = {
      {Unit::tokens_per_s, {"tokens_per_second", 1}},
      {Unit::requests_per_s, {"requests_per_second", 1}},
      {Unit::texts_per_s, {"texts_per_second", 1}},
      {Unit::ms, {"seconds", 0.001}},
      {Unit::s, {"seconds", 1}},
      {Unit::percent, {"ratio", 0.01}},
      {Unit::ratio, {"ratio", 1}},
      {Unit::mib, {"bytes", 1024 * 1024}},
      {Unit::tokens, {"tokens", 1}},
      {Unit::requests, {"requests", 1}},
      {Unit::count, {"items", 1}}};
  const auto& [suffix, scale] = k_units.at(unit);
  if (value)
    gauges.add(fmt::format("{}_{}", family, suffix),
               fmt::format("The {} figure that the label metric names.", family), labels, scale * *value);
}

void add_cell(Gauges& gauges, const Cell& cell, const std::string& baseline) {
  Labels labels = {{"model", cell.model},
                   {"workload", cell.workload.name},
                   {"metric", name_of(cell.metric)},
                   {"side", baseline}};
  add_figure(gauges, "cell", cell.unit, labels, cell.old_value);
  labels.back().second = cell.side;
  add_figure(gauges, "cell", cell.unit, labels, cell.new_value);
  if (!cell.interval_pct) return;
  gauges.add("change_ratio", "New against old; 0.05 is 5% more.", labels, *cell.delta_pct / 100);
  gauges.add("change_low_ratio", "The lower end of its 95% interval.", labels,
             cell.interval_pct->front() / 100);
  gauges.add("change_high_ratio", "The upper end of its 95% interval.", labels,
             cell.interval_pct->back() / 100);
  if (cell.drift_pct)
    gauges.add("drift_ratio", "The range of old's launches over their mean.", labels, *cell.drift_pct / 100);
  if (cell.can_regress())
    gauges.add("slower", "1 when the cell is proven slower.", labels,
               cell.verdict == CellVerdict::slower ? 1 : 0);
}

void add_cases(Gauges& gauges, const Report& report) {
  std::map<std::array<std::string, 3>, std::map<Change, int>> counts;
  for (const auto& it : report.cases) {
    auto& own = counts[{it.model, it.side, it.check}];
    own.try_emplace(report.compares ? Change::regressed : Change::fail,
                    0);  // so that an alert has a zero to rest on
    ++own[it.change];
  }
  for (const auto& [key, changes] : counts) {
    for (const auto& [change, count] : changes)
      gauges.add("cases", "Cases by their result.",
                 {{"model", key[0]}, {"side", key[1]}, {"check", key[2]}, {"change", name_of(change)}},
                 count);
  }
}

}  // namespace

std::string render_prometheus(const Report& report) {
  Gauges gauges;
  gauges.add("exit_code", "0 pass, 1 regression, 3 inconclusive, 4 error.", {}, exit_code(report.verdict));
  for (const auto& name : names(Verdict{}))
    gauges.add("verdict", "1 for the run's verdict.", {{"verdict", name}},
               name == name_of(report.verdict) ? 1 : 0);
  if (std::tm parts{}; strptime(report.created.c_str(), "%Y-%m-%dT%H:%M:%S", &parts) != nullptr)
    gauges.add("run_timestamp_seconds", "When the run began.", {}, static_cast<double>(timegm(&parts)));
  gauges.add("run_duration_seconds", "How long it took.", {}, report.seconds);
  for (const auto& side : report.sides) {
    if (side.build)
      gauges.add(
          "build_info", "The code of each side.",
          {{"side", side.side}, {"id", side.build->id.substr(0, 12)}, {"version", side.build->version}}, 1);
  }
  for (const auto& cell : report.cells)
    add_cell(gauges, cell, report.sides.empty() ? "" : report.sides[0].side);
  for (const auto& section : report.sections) {
    for (const auto& [of, name, unit, value] : section.measures)
      add_figure(gauges, section.check, unit,
                 {{"model", of.model}, {"workload", of.workload}, {"metric", name}, {"side", of.side}},
                 value);
  }
  add_cases(gauges, report);
  return gauges.text();
}

}  // namespace bracket
