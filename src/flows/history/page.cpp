#include "report/page.hpp"
#include "base/units.hpp"
#include "flows/history/formats.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_latest_runs = 10;

void keep_latest(Table& table, bool verbose) {
  if (verbose || table.rows.size() <= k_latest_runs) return;
  table.title += fmt::format(", the last {} of {}", k_latest_runs, table.rows.size());
  table.rows.erase(table.rows.begin(), table.rows.end() - k_latest_runs);
  table.remarks.erase(table.remarks.begin(), table.remarks.end() - k_latest_runs);
}

Table runs_table(const History& history) {
  Table table{"Runs", {{"run"}, {"builds"}, {"verdict"}, {"changed"}}};
  for (std::size_t i = 0; i < history.runs.size(); ++i) {
    const RunSummary& run = history.runs[i];
    Phrase verdict = verdict_phrase(run.verdict);
    if (run.accepted > 0)
      verdict = {fmt::format("{}, {} accepted", verdict.text, counted(run.accepted, "failure")),
                 run.verdict == Verdict::pass ? Tone::unsure : verdict.tone};
    table.rows.push_back(
        {{run.name},
         {run.names.size() > 2 ? counted(std::ssize(run.names), "side") : join(run.names, " -> ")},
         verdict,
         {shorten(join(history.changes[i], ", "), 80)}});
    table.remarks.push_back(run.verdict == Verdict::pass ? "" : shorten(run.reason, 120));
  }
  return table;
}

Phrase change_phrase(const HistoryPoint& point) {
  if (!point.delta_pct) return {};
  const bool is_called = point.verdict == CellVerdict::slower || point.verdict == CellVerdict::faster;
  return {signed_pct(*point.delta_pct) + (is_called ? "*" : " "), !is_called ? Tone::plain
                                                                  : point.verdict == CellVerdict::slower
                                                                      ? Tone::bad
                                                                      : Tone::good};
}

// One candidate's cells at one workload, each beside its change against the baseline.
Table cells_table(const History& history, const std::vector<const HistorySeries*>& cells) {
  const HistorySeries& first = *cells.front();
  Table table{fmt::format("{} on {}, {}", first.model, first.side, first.workload), {{"began (UTC)"}}};
  std::map<std::size_t, std::map<const HistorySeries*, const HistoryPoint*>> rows;
  bool compares = false;
  for (const HistorySeries* series : cells) {
    for (const auto& point : series->points) {
      rows[point.run][series] = &point;
      compares |= point.delta_pct.has_value();
    }
  }
  for (const HistorySeries* series : cells) {
    table.columns.push_back(
        {fmt::format("{} {}", name_of(series->metric), series->unit == "tokens/s" ? "t/s" : series->unit),
         true});
    if (compares) table.columns.push_back({"vs baseline", true});
  }
  for (const auto& [run, points] : rows) {
    auto& row = table.rows.emplace_back(std::vector<Phrase>{{short_time(history.runs[run].created)}});
    for (const HistorySeries* series : cells) {
      const auto point = points.find(series);
      row.push_back({point == points.end() ? "-" : figure(point->second->value)});
      if (compares) row.push_back(point == points.end() ? Phrase() : change_phrase(*point->second));
    }
    const auto& changed = points.begin()->second->changed;
    table.remarks.push_back(changed.empty() ? "" : "changed: " + join(changed, ", "));
  }
  return table;
}

void add_cell_tables(Page& page, const History& history) {
  const auto candidates =
      pointers_to(history.series, [](const HistorySeries& it) { return !it.is_baseline; });
  for (const auto& group :
       grouped(candidates, [](const HistorySeries& it) { return std::tie(it.model, it.side, it.workload); }))
    page.tables.push_back(cells_table(history, group));
}

std::string headline(const History& history) {
  const auto& runs = history.runs;
  const auto other = std::find_if(runs.rbegin(), runs.rend(),
                                  [&](const RunSummary& it) { return it.verdict != runs.back().verdict; });
  std::string text = fmt::format("{} from {} to {}. The last verdict is {}", counted(std::ssize(runs), "run"),
                                 short_time(runs.front().created), short_time(runs.back().created),
                                 name_of(runs.back().verdict));
  if (other - runs.rbegin() > 1 && other != runs.rend())
    text += ", as in every run since " + short_time(other.base()->created);
  std::size_t shifts = 0;
  std::size_t longest = 0;
  for (const auto& series : history.series) {
    shifts += series.shifts.size();
    longest = std::max(longest, series.comparable);
  }
  if (shifts > 0)
    return fmt::format("{}. {} over time", text, counted(static_cast<long long>(shifts), "change"));
  if (history.series.empty()) return text;
  return longest < k_fewest_for_trends
             ? fmt::format(
                   "{}. Finding a step or a creep takes {} runs with the same flags, model and hardware",
                   text, k_fewest_for_trends)
             : text + ". No step or creep stands out from the noise";
}

}  // namespace

std::string cell_title(const HistorySeries& series) {
  return fmt::format("{}: {} at {}", series.model, name_of(series.metric), series.workload);
}

Page lay_out(const History& history, bool verbose) {
  Page page{.verdict = {"HISTORY"}, .reason = headline(history), .tables = {runs_table(history)}};
  add_cell_tables(page, history);
  for (auto& table : page.tables) keep_latest(table, verbose);
  for (const auto& series : history.series) {
    for (const auto& shift : series.shifts) {
      const Tone tone = shift.kind == ShiftKind::lately ? Tone::unsure
                        : shift.is_loss                 ? Tone::bad
                                                        : Tone::good;
      page.news.push_back(
          {{name_of(shift.kind), tone}, fmt::format("{}: {}", cell_title(series), shift.message)});
    }
  }
  if (std::ranges::any_of(history.series,
                          [](const HistorySeries& it) { return it.comparable < it.points.size(); }))
    page.notes.push_back({{"note", Tone::quiet},
                          "runs with other flags, another model file or other hardware are listed together, "
                          "but not compared with each other"});
  for (const auto& problem : history.unreadable)
    page.notes.push_back({{"warning", Tone::unsure}, "left out " + problem});
  page.footer = {"A * marks a change that its own run proved. The runs are in " + history.folder};
  return page;
}

}  // namespace bracket
