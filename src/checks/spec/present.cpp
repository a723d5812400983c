#include "checks/spec/present.hpp"

#include <fmt/core.h>

#include "util/text.hpp"

namespace bracket {
namespace {

void add_row(Table& table, const Acceptance& row) {
  const DraftTotals& totals = row.totals;
  const bool drafts = totals.drafted > 0;
  const auto counts = [&](std::int64_t accepted, std::int64_t drafted) {
    return drafted > 0 ? fmt::format("{}/{}", accepted, drafted) : "-";
  };
  table.rows.push_back({{workload_name(row.workload)},
                        {row.side},
                        {counts(totals.reply_accepted, totals.reply_drafted)},
                        {counts(totals.log_accepted, totals.is_logged() ? totals.log_drafted : 0)},
                        {drafts ? fmt::format("{:.1f}%", totals.acceptance_pct().value_or(0)) : "-"},
                        {drafts ? fmt::format("{:.1f}", totals.drafts_per_step()) : "-"},
                        {fmt::format("{:.2f}", totals.tokens_per_step())},
                        {figure(totals.steps_per_s())},
                        {figure(1000 / totals.steps_per_s())},
                        {totals.longest_gap_ms > 0 ? figure(totals.longest_gap_ms) : "-"}});
  std::vector<std::string> remarks;
  std::vector<std::string> shares;
  for (const double share : totals.by_position_pct()) shares.push_back(fmt::format("{:.0f}", share));
  if (!shares.empty()) remarks.push_back(fmt::format("by position: {}%", join(shares, " ")));
  if (drafts && totals.looping > 0)
    remarks.push_back(fmt::format("{} of {} loop", totals.looping, totals.requests));
  table.remarks.push_back(join(remarks, "; "));
}

void add_model(Page& page, const Report& report, const std::string& model) {
  const std::vector<Column> columns = {
      {"task"},         {"side"},          {"accepted", true},    {"in the log", true},
      {"rate", true},   {"depth", true},   {"tokens/step", true}, {"steps/s", true},
      {"gap ms", true}, {"stall ms", true}};
  Table tasks{.title = model + ": drafting by task", .columns = columns, .is_detail = report.compares};
  Table totals{model + ": drafting", columns};
  std::vector<Workload> workloads;
  for (const auto& row : report.acceptance) {
    if (row.model == model) add_once(workloads, row.workload);
  }
  for (const auto& workload : workloads) {
    const bool is_sum = workload.is_total() || report.is_log;
    for (const auto& row : report.acceptance) {
      if (row.model == model && row.workload == workload && (is_sum || row.totals.drafted > 0))
        add_row(is_sum ? totals : tasks, row);
    }
  }
  if (!tasks.rows.empty()) page.tables.push_back(std::move(tasks));
  page.tables.push_back(std::move(totals));

  std::map<std::string, std::vector<std::string>> sides_by_result;
  for (const auto& result : report.cases) {
    if (result.model == model && result.check == "spec" && result.name == "greedy-text")
      sides_by_result[result.detail].push_back(result.side);
  }
  for (const auto& [detail, sides] : sides_by_result)
    page.tables.push_back({fmt::format("{}: greedy text of {} against {}: {}", model, join(sides, ", "),
                                       report.sides[0].side, detail)});
}

}  // namespace

void add_drafting(Page& page, const Report& report) {
  std::vector<std::string> models;
  for (const auto& row : report.acceptance) add_once(models, row.model);
  for (const auto& model : models) add_model(page, report, model);
}

}  // namespace bracket
