#include "base/units.hpp"
#include "report/page.hpp"

namespace bracket {
namespace {

Phrase calls_phrase(const Report& report, const ModelResult& row) {
  std::map<Change, int> counts;
  for (const auto& it : report.cases) {
    if (it.model == row.model && it.side == row.side && it.is_tool_call) ++counts[it.change];
  }
  if (counts.empty()) return {"-"};
  for (const Change change : {Change::regressed, Change::fail, Change::inconclusive, Change::fixed}) {
    if (counts[change] > 0) {
      return {fmt::format("{} {}", counts[change], name_of(change)), change == Change::fixed ? Tone::good
                                                                     : change == Change::inconclusive
                                                                         ? Tone::unsure
                                                                         : Tone::bad};
    }
  }
  const int passed = counts[Change::both_pass] + counts[Change::pass] + counts[Change::changed];
  const int tested = passed + counts[Change::both_fail];
  return {tested == 0 ? "not testable" : fmt::format("{} of {} pass", passed, tested)};
}

// The workload that fares worst; with one side, the longest.
Phrase speed_phrase(const Report& report, const ModelResult& row, Metric metric) {
  const auto cells = pointers_to(report.cells, [&](const Cell& it) {
    return it.model == row.model && it.side == row.side && it.metric == metric && !it.workload.is_part() &&
           (report.compares ? it.delta_pct : it.new_value);
  });
  if (cells.empty()) return {"-"};
  if (!report.compares)
    return {fmt::format("{} at {}", figure(cells.back()->new_value), cells.back()->workload.name)};
  const Cell& worst = *std::ranges::min(cells, {}, [](const Cell* it) {
    return std::pair(it->verdict != CellVerdict::slower,
                     it->higher_is_better ? *it->delta_pct : -*it->delta_pct);
  });
  const bool is_called = worst.verdict == CellVerdict::faster || worst.verdict == CellVerdict::slower;
  return {fmt::format("{}{} at {}", signed_pct(*worst.delta_pct), is_called ? "*" : "", worst.workload.name)};
}

// A column for each check that has a brief on any of the rows, which are of these models and sides.
void add_briefs(Table& table, const Report& report, const std::vector<Subject>& rows) {
  for (const auto& briefs : grouped(report.briefs, &SideBrief::check)) {
    const auto column = mapped(rows, [&](const Subject& row) {
      const auto* found = find_or_null(
          briefs, [&](const SideBrief* it) { return it->model == row.model && it->side == row.side; });
      return found == nullptr ? Phrase() : (*found)->phrase;
    });
    if (std::ranges::all_of(column, &std::string::empty, &Phrase::text)) continue;
    table.columns.push_back({briefs[0]->check});
    for (std::size_t i = 0; i < column.size(); ++i) table.rows[i].push_back(column[i]);
  }
}

Phrase result_phrase(const Report& report, const ModelResult& row) {
  const bool is_fixed = std::ranges::any_of(report.cases, [&](const CaseResult& it) {
    return it.model == row.model && it.side == row.side && it.check == k_launch_cases &&
           it.change == Change::fixed;
  });
  Phrase phrase = is_fixed ? Phrase{"fixed", Tone::unsure} : verdict_phrase(row.verdict);
  if (report.compares && !report.choice) phrase.text += row.verdict == Verdict::pass ? ": switch" : ": keep";
  return phrase;
}

Table roster_table(const Report& report, const std::string& side) {
  const std::string unit = report.compares ? "" : " t/s";
  Table table{report.compares
                  ? fmt::format("{} against {}, at each model's worst workload (* marks a proven change)",
                                report.sides[report.place_of(side)].name, report.sides[0].name)
                  : "By model",
              {{"model"}, {"result"}, {"tool calls"}, {"prefill" + unit}, {"decode" + unit}}};
  std::vector metrics = {Metric::prefill, Metric::decode};
  if (has(mapped(report.cells, &Cell::unit), Unit::texts_per_s)) {
    table.columns.push_back({"throughput", true});
    metrics.push_back(Metric::throughput);
  }
  if (has(mapped(report.cells, &Cell::metric), Metric::conversation)) {
    table.columns.push_back({"conversation ms", true});
    metrics.push_back(Metric::conversation);
  }

  std::vector<Subject> subjects;
  for (const auto& row : report.models) {
    if (row.side != side) continue;
    subjects.push_back({row.model, side});
    std::vector<Phrase>& cells = table.rows.emplace_back(
        std::vector<Phrase>{{row.model}, result_phrase(report, row), calls_phrase(report, row)});
    for (const Metric metric : metrics) cells.push_back(speed_phrase(report, row, metric));
    const CaseResult* cured = find_or_null(report.cases, [&](const CaseResult& it) {
      return it.model == row.model && it.side == side && !it.cure.empty();
    });
    table.remarks.push_back((cured == nullptr ? "" : fmt::format("{} cures {}; ", cured->cure, cured->name)) +
                            row.reason);
  }
  add_briefs(table, report, subjects);
  return table;
}

std::string rank_text(int rank, bool tied) {
  return fmt::format("{}{}", tied ? "=" : "", rank);
}

std::string tie_remark(const Standing& standing) {
  constexpr std::size_t k_most_named = 3;
  const auto& others = standing.tied_with;
  if (others.empty()) return "";
  return "tied with " +
         (others.size() > k_most_named ? counted(std::ssize(others), "side") : join(others, ", "));
}

Table ranking_table(const Report& report, const std::string& model, const Workload& workload) {
  const std::string& baseline = report.sides[0].side;
  Table table{fmt::format("{}, {}: against {}, with ranks (= marks a tie)", model, workload.name, baseline),
              {{"side"}, {"overall", true}}};
  const bool has_throughput = std::ranges::any_of(report.cells, [&](const Cell& it) {
    return it.metric == Metric::throughput && it.workload == workload;
  });
  const bool is_conversation = std::ranges::any_of(report.cells, [&](const Cell& it) {
    return it.metric == Metric::conversation && it.workload == workload;
  });
  const auto titles = is_conversation  ? std::vector{"conversation ms"}
                      : has_throughput ? std::vector{"throughput", "latency ms"}
                                       : std::vector{"prefill t/s", "decode t/s", "request s"};
  for (const char* title : titles)
    table.columns.insert(table.columns.end(), {{title, true}, {"change", true}, {"#", true}});
  std::vector<Subject> subjects;
  for (const auto& standing : report.ranking) {
    if (standing.model != model) continue;
    subjects.push_back({model, standing.side});
    std::vector<Phrase>& row = table.rows.emplace_back(std::vector<Phrase>{{standing.side}, {"-"}});
    if (standing.rank)
      row[1] = {rank_text(*standing.rank, !standing.tied_with.empty()),
                standing.rank == 1 ? Tone::good : Tone::plain};
    for (const auto& place : standing.places) {
      if (place.workload != workload) continue;
      row.insert(row.end(), {{figure(place.value)},
                             {standing.side == baseline ? "" : signed_pct(place.delta_pct)},
                             {rank_text(place.rank, place.tied), Tone::quiet}});
    }
    row.resize(table.columns.size());
    table.remarks.push_back(standing.rank ? tie_remark(standing) : standing.reason);
  }
  add_briefs(table, report, subjects);
  return table;
}

}  // namespace

Phrase verdict_phrase(Verdict verdict) {
  return {name_of(verdict), verdict == Verdict::pass           ? Tone::good
                            : verdict == Verdict::inconclusive ? Tone::unsure
                                                               : Tone::bad};
}

void add_overviews(Page& page, const Report& report) {
  for (const auto& side : report.sides) {
    if (report.is_roster() && side.verdict && !report.ranks)
      page.overviews.push_back(roster_table(report, side.side));
  }
  Table skipped{.title = "Not run", .columns = {{"model"}, {"result"}}};
  for (const LeftOut& it : report.left_out) {
    skipped.rows.push_back({{it.model}, {"skipped", it.is_foreign ? Tone::quiet : Tone::unsure}});
    skipped.remarks.push_back(it.reason);
  }
  if (!skipped.rows.empty()) page.overviews.push_back(std::move(skipped));
  if (!report.ranks && report.sides.size() <= 2) return;
  std::vector<std::pair<std::string, Workload>> tables;
  for (const auto& standing : report.ranking) {
    for (const auto& place : standing.places) add_once(tables, std::pair(standing.model, place.workload));
  }
  for (const auto& [model, workload] : tables)
    page.overviews.push_back(ranking_table(report, model, workload));
  Table failed{.title = "Not ranked", .columns = {{"model"}, {"side"}}};
  for (const auto& row : report.models) {
    const bool has_table = std::ranges::any_of(tables, [&](const auto& it) { return it.first == row.model; });
    if (has_table || row.reason.empty() || !report.ranks) continue;
    failed.rows.push_back({{row.model}, {row.side}});
    failed.remarks.push_back(row.reason);
  }
  if (!failed.rows.empty()) page.overviews.push_back(std::move(failed));
}

}  // namespace bracket
