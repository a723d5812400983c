#include "checks/load/present.hpp"

#include <fmt/core.h>

#include "util/text.hpp"

namespace bracket {
namespace {

using Levels = std::vector<const LoadResult*>;

// A column that the server gives nothing for is left out, and a finding says why.
void drop_empty_columns(Table& table) {
  for (std::size_t i = table.columns.size() - 1; i > 1; --i) {
    if (std::ranges::any_of(table.rows, [&](const auto& row) { return row[i].text != "-"; })) continue;
    table.columns.erase(table.columns.begin() + static_cast<std::ptrdiff_t>(i));
    for (auto& row : table.rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

std::string whole(std::optional<double> value) {
  return value ? fmt::format("{:.0f}", *value) : "-";
}

std::string remark_on(const LoadResult& level) {
  std::vector<std::string> parts;
  for (const auto& [outcome, count] : level.problems)
    parts.push_back(fmt::format("{} {}", count, name_of(outcome)));
  if (level.keeps_up == false) parts.emplace_back("a queue builds up");
  return join(parts, ", ");
}

Table rates_table(const std::string& title, const Levels& levels) {
  Table table{title,
              {{"level"},
               {"done", true},
               {"failed", true},
               {"requests/s", true},
               {"tokens/s", true},
               {"prompt t/s", true},
               {"in", true},
               {"cached", true},
               {"out", true},
               {"good/s", true},
               {"good", true}}};
  for (const LoadResult* it : levels) {
    table.rows.push_back({{level_name(*it->workload.load)},
                          {std::to_string(it->completed)},
                          {std::to_string(it->failed), it->failed > 0 ? Tone::bad : Tone::plain},
                          {figure(it->requests_per_s)},
                          {figure(it->tokens_per_s)},
                          {figure(it->prompt_tokens_per_s)},
                          {whole(it->mean_prompt_tokens)},
                          {whole(it->workload.depth > 0 || it->workload.load->replays ? it->mean_cached_tokens
                                                                                      : std::nullopt)},
                          {whole(it->mean_tokens)},
                          {figure(it->goodput_per_s)},
                          {it->goodput_pct ? fmt::format("{:.1f}%", *it->goodput_pct) : "-"}});
    table.remarks.push_back(remark_on(*it));
  }
  if (join(table.remarks, "").empty()) table.remarks.clear();
  drop_empty_columns(table);
  return table;
}

Table times_table(const Levels& levels) {
  Table table{"Times in ms (a p50 takes 2 completed requests, a p90 10, a p99 100)",
              {{"level"},
               {""},
               {"first token", true},
               {"queued", true},
               {"prefill", true},
               {"per token", true},
               {"longest stall", true},
               {"latency", true}}};
  for (const LoadResult* it : levels) {
    for (const auto& [name, field] :
         {std::pair("p50", &Percentiles::p50), {"p90", &Percentiles::p90}, {"p99", &Percentiles::p99}}) {
      if (!(it->latency_ms.*field)) break;
      auto& row = table.rows.emplace_back(
          std::vector<Phrase>{{field == &Percentiles::p50 ? level_name(*it->workload.load) : ""}, {name}});
      for (const Percentiles* times :
           {&it->ttft_ms, &it->queue_ms, &it->prefill_ms, &it->tpot_ms, &it->stall_ms, &it->latency_ms})
        row.push_back({(times == &it->stall_ms && it->stall_error_ms > 0 && times->*field ? "~" : "") +
                       figure(times->*field)});
    }
  }
  double error_ms = 0;
  for (const LoadResult* it : levels) error_ms = std::max(error_ms, it->stall_error_ms);
  if (error_ms > 0) table.title += fmt::format("; ~ is within {:g} ms", error_ms);
  if (table.rows.empty()) return {"No level completed the two requests that a median takes"};
  drop_empty_columns(table);
  return table;
}

}  // namespace

void add_load(Page& page, const Report& report) {
  const auto group_of = [](const LoadResult& it) {
    return std::tuple(it.model, it.side, lengths_name(it.workload));
  };
  for (auto next = report.load.begin(); next != report.load.end();) {
    const auto group = group_of(*next);
    Levels levels;
    for (; next != report.load.end() && group_of(*next) == group; ++next) levels.push_back(&*next);
    const auto& [model, side, lengths] = group;
    const std::string title = fmt::format("{} on {}, under load: {}", model, side, lengths);
    for (Table table : {rates_table(title, levels), times_table(levels)}) {
      table.is_detail = report.compares;
      page.tables.push_back(std::move(table));
    }
    for (const auto& it : report.saturation) {
      if (std::tuple(it.model, it.side, it.lengths) == group && !contains(report.reason, it.reason))
        page.tables.push_back({.title = fmt::format("{} on {}, {}: {}", model, side, lengths, it.reason),
                               .is_detail = report.ranks});
    }
  }
}

}  // namespace bracket
