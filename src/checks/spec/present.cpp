#include "base/units.hpp"
#include "checks/spec/spec.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {
namespace {

void add_row(Table& table, const Acceptance& row) {
  const DraftTotals& totals = row.totals;
  const bool drafts = totals.drafted > 0;
  const auto counts = [&](std::int64_t accepted, std::int64_t drafted) {
    return drafted > 0 ? fmt::format("{}/{}", accepted, drafted) : "-";
  };
  table.rows.push_back({{row.workload.name},
                        {row.side},
                        {counts(totals.reply_accepted, totals.reply_drafted)},
                        {counts(totals.log_accepted, totals.is_logged() ? totals.log_drafted : 0)},
                        {drafts ? fmt::format("{:.1f}%", totals.acceptance_pct().value_or(0)) : "-"},
                        {drafts ? fmt::format("{:.1f}", totals.drafts_per_step()) : "-"},
                        {fmt::format("{:.2f}", totals.tokens_per_step())},
                        {figure(totals.steps_per_s())},
                        {figure(1000 / totals.steps_per_s())},
                        {totals.longest_gap_ms > 0 ? figure(totals.longest_gap_ms) : "-"}});
  Strings remarks;
  auto shares =
      mapped(totals.by_position_pct(), [&](const double share) { return fmt::format("{:.0f}", share); });
  if (!shares.empty()) remarks.push_back(fmt::format("by position: {}%", join(shares, " ")));
  if (drafts && totals.looping > 0)
    remarks.push_back(fmt::format("{} of {} loop", totals.looping, totals.requests));
  table.remarks.push_back(join(remarks, "; "));
}

void add_model(Section& section, const Report& report, const std::vector<const Acceptance*>& rows) {
  const std::string& model = rows[0]->model;
  const std::vector<Column> columns = {
      {"task"},         {"side"},          {"accepted", true},    {"in the log", true},
      {"rate", true},   {"depth", true},   {"tokens/step", true}, {"steps/s", true},
      {"gap ms", true}, {"stall ms", true}};
  Table tasks{.title = model + ": drafting by task", .columns = columns, .is_detail = report.compares};
  Table totals{model + ": drafting", columns};
  for (const auto& sides : grouped(rows, &Acceptance::workload)) {
    for (const Acceptance* row : sides) {
      const bool is_sum = row->workload.is_total() || report.is_log;
      if (is_sum || row->totals.drafted > 0) add_row(is_sum ? totals : tasks, *row);
    }
  }
  if (!tasks.rows.empty()) section.tables.push_back(std::move(tasks));
  section.tables.push_back(std::move(totals));

  std::map<std::string, Strings> sides_by_result;
  for (const auto& result : report.cases) {
    if (result.model == model && result.check == k_spec && result.name == k_greedy_case)
      sides_by_result[result.detail].push_back(result.side);
  }
  for (const auto& [detail, sides] : sides_by_result)
    section.tables.push_back({fmt::format("{}: greedy text of {} against {}: {}", model, join(sides, ", "),
                                          report.sides[0].side, detail)});
}

Json acceptance_json(const Acceptance& row) {
  const DraftTotals& totals = row.totals;
  const auto if_known = [](bool known, const auto& value) { return known ? Json(value) : Json(); };
  const bool replies_say = totals.reply_drafted > 0 || totals.drafted == 0;
  return {{"model", row.model},
          {"side", row.side},
          {"workload", row.workload.name},
          {"drafted", totals.drafted},
          {"accepted", totals.accepted},
          {"log_drafted", if_known(totals.is_logged(), totals.log_drafted)},
          {"log_accepted", if_known(totals.is_logged(), totals.log_accepted)},
          {"reply_drafted", if_known(replies_say, totals.reply_drafted)},
          {"reply_accepted", if_known(replies_say, totals.reply_accepted)},
          {"requests", totals.requests},
          {"looping", totals.looping},
          {"acceptance_pct", encode(totals.acceptance_pct())},
          {"by_position_pct", if_known(totals.steps_with_positions > 0, totals.by_position_pct())},
          {"depth", totals.depth},
          {"drafts_per_step", totals.drafts_per_step()},
          {"tokens_per_step", totals.tokens_per_step()},
          {"steps_per_s", totals.steps_per_s()},
          {"step_gap_ms", 1000 / totals.steps_per_s()},
          {"longest_stall_ms", if_known(totals.longest_gap_ms > 0, totals.longest_gap_ms)}};
}

// A ranking has put every side on the baseline's scale, which takes the machine's drift out.
std::optional<double> decode_rate(const Report& report, const Acceptance& row) {
  for (const auto& standing : report.ranking) {
    if (standing.model != row.model || standing.side != row.side) continue;
    for (const auto& place : standing.places) {
      if (place.workload == row.workload && place.metric == Metric::decode) return place.value;
    }
  }
  for (const auto& cell : report.cells) {
    if (cell.model != row.model || cell.workload != row.workload || cell.metric != Metric::decode) continue;
    if (cell.side == row.side) return cell.new_value;
    if (row.side == report.sides[0].side) return cell.old_value;
  }
  return std::nullopt;
}

std::vector<Chart> draft_depth_charts(const Report& report) {
  std::vector<Chart> charts;
  for (const auto& row : report.rows<Acceptance>()) {
    if (!row.workload.is_total()) continue;
    const int depth = row.totals.drafted > 0 ? row.totals.depth : 0;
    const Mark tick{static_cast<double>(depth), depth == 0 ? "off" : std::to_string(depth)};
    for (const bool is_speed : {true, false}) {
      Chart& chart =
          chart_like(charts, {.title = fmt::format("{}{}, {}", report.about(row.model),
                                                   is_speed ? "decode" : "acceptance", row.workload.name),
                              .caption = is_speed ? "Choose the depth by speed, not by acceptance." : "",
                              .x_label = "deepest draft seen",
                              .y_label = is_speed ? "tokens/s" : "% of drafted tokens",
                              .is_from_zero = true});
      add_dot(chart, {row.side, report.place_of(row.side)}, tick,
              is_speed ? decode_rate(report, row) : row.totals.acceptance_pct());
    }
  }
  std::erase_if(charts, [](const Chart& it) { return it.x_ticks.empty() || it.x_ticks.back().at == 0; });
  return charts;
}

}  // namespace

Section present_drafting(const Report& report) {
  const auto& rows = report.rows<Acceptance>();
  Section section{.fields = {json_field("acceptance", mapped(rows, acceptance_json), "cases")},
                  .chart_heading = "Against draft depth",
                  .charts = draft_depth_charts(report)};
  present_advice(section, report);
  for (const auto& of_model : grouped(rows, &Acceptance::model)) add_model(section, report, of_model);
  for (const auto& [model, side, workload, totals] : rows) {
    const Subject of{model, side, workload.name};
    section.measure(of, "drafted", Unit::tokens, static_cast<double>(totals.drafted));
    section.measure(of, "accepted", Unit::tokens, static_cast<double>(totals.accepted));
    section.measure(of, "acceptance", Unit::percent, totals.acceptance_pct());
    section.measure(of, "tokens_per_step", Unit::tokens, totals.tokens_per_step());
  }
  return section;
}

}  // namespace bracket
