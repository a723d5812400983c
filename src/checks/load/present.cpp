#include "base/units.hpp"
#include "checks/load/load.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(Percentiles, p50, p90, p99)
BRACKET_FIELDS(LoadResult, requests_per_s, tokens_per_s, prompt_tokens_per_s, mean_prompt_tokens,
               mean_cached_tokens, mean_tokens, ttft_ms, tpot_ms, stall_ms, stall_error_ms, latency_ms,
               queue_ms, prefill_ms, goodput_per_s, goodput_pct, late, most_late_ms, keeps_up)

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
  Strings parts;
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
    table.rows.push_back(
        {{load_of(it->workload).level.name()},
         {std::to_string(it->completed)},
         {std::to_string(it->failed), it->failed > 0 ? Tone::bad : Tone::plain},
         {figure(it->requests_per_s)},
         {figure(it->tokens_per_s)},
         {figure(it->prompt_tokens_per_s)},
         {whole(it->mean_prompt_tokens)},
         {whole(load_of(it->workload).shared_prefix > 0 || load_of(it->workload).level.replays
                    ? it->mean_cached_tokens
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
      auto& row = table.rows.emplace_back(std::vector<Phrase>{
          {field == &Percentiles::p50 ? load_of(it->workload).level.name() : ""}, {name}});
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

Json level_json(const std::optional<LoadLevel>& level) {
  return {{"concurrency", level && !level->is_open() ? Json(level->concurrency) : Json()},
          {"rate", level && level->is_open() ? Json(level->rate) : Json()}};
}

Json load_json(const LoadResult& it) {
  Json failures = Json::object();
  Json exclusions = Json::object();
  for (const auto& [outcome, count] : it.problems)
    (is_failure(outcome) ? failures : exclusions)[name_of(outcome)] = count;
  Json json = {{"model", it.model}, {"side", it.side}, {"workload", it.workload.name}};
  json.update(level_json(load_of(it.workload).level));
  json.update({{"seconds", it.seconds},
               {"completed", it.completed},
               {"failed", it.failed},
               {"failures", failures},
               {"excluded", it.excluded},
               {"exclusions", exclusions}});
  json.update(encode(it));
  return json;
}

Json saturation_json(const Saturation& it) {
  Json json = {{"model", it.model}, {"side", it.side}, {"lengths", it.lengths}, {"reason", it.reason}};
  json.update(level_json(it.level));
  return json;
}

std::vector<Chart> load_charts(const Report& report) {
  std::vector<Chart> charts;
  for (const auto& it : report.rows<LoadResult>()) {
    const LoadLevel& level = load_of(it.workload).level;
    const Mark tick{level.is_open() ? level.rate : level.concurrency,
                    fmt::format("{:g}", level.is_open() ? level.rate : level.concurrency)};
    const auto chart_of = [&](const char* what, const char* unit) -> Chart& {
      return chart_like(charts, {.title = fmt::format("{}{}, {}", report.about(it.model), what,
                                                      load_of(it.workload).lengths()),
                                 .x_label = level.is_open() ? "requests a second" : "streams at once",
                                 .y_label = unit,
                                 .is_log_x = true,
                                 .is_from_zero = true});
    };
    const std::size_t colour = report.place_of(it.side);
    for (const auto& [what, times] :
         {std::pair("latency", it.latency_ms), {"time to first token", it.ttft_ms}}) {
      Chart& chart = chart_of(what, "ms");
      add_dot(chart, {it.side + " p50", colour}, tick, times.p50);
      add_dot(chart, {.name = it.side + " p90", .colour = colour, .is_dashed = true}, tick, times.p90);
    }
    add_dot(it.tokens_per_s ? chart_of("throughput", "tokens/s") : chart_of("requests", "requests/s"),
            {it.side, colour}, tick, it.tokens_per_s ? it.tokens_per_s : it.requests_per_s);
  }
  drop_single_ticks(charts);
  return charts;
}

void add_measures(Section& section, const LoadResult& it) {
  const Subject of{it.model, it.side, it.workload.name};
  section.measure(of, "completed", Unit::requests, it.completed);
  section.measure(of, "failed", Unit::requests, it.failed);
  section.measure(of, "excluded", Unit::requests, it.excluded);
  for (const auto& [outcome, count] : it.problems)
    section.measure(of, name_of(outcome), Unit::requests, count);
  section.measure(of, "requests_per_s", Unit::requests_per_s, it.requests_per_s);
  section.measure(of, "tokens_per_s", Unit::tokens_per_s, it.tokens_per_s);
  section.measure(of, "prompt_tokens_per_s", Unit::tokens_per_s, it.prompt_tokens_per_s);
  section.measure(of, "goodput", Unit::requests_per_s, it.goodput_per_s);
  section.measure(of, "goodput", Unit::percent, it.goodput_pct);
  for (const auto& [name, times] : {std::pair("ttft", it.ttft_ms),
                                    {"tpot", it.tpot_ms},
                                    {"stall", it.stall_ms},
                                    {"latency", it.latency_ms},
                                    {"queue", it.queue_ms},
                                    {"prefill", it.prefill_ms}}) {
    section.measure(of, fmt::format("{}_p50", name), Unit::ms, times.p50);
    section.measure(of, fmt::format("{}_p90", name), Unit::ms, times.p90);
    section.measure(of, fmt::format("{}_p99", name), Unit::ms, times.p99);
  }
}

}  // namespace

Section present_load(const Report& report) {
  const auto& results = report.rows<LoadResult>();
  Section section{
      .fields = {json_field("load", mapped(results, load_json), "findings"),
                 json_field("saturation", mapped(report.rows<Saturation>(), saturation_json), "findings")},
      .chart_heading = "Against load",
      .charts = load_charts(report)};
  for (const auto& it : results) add_measures(section, it);
  const auto group_of = [](const LoadResult& it) {
    return std::tuple(it.model, it.side, load_of(it.workload).lengths());
  };
  for (const Levels& levels : grouped(results, group_of)) {
    const auto group = group_of(*levels[0]);
    const auto& [model, side, lengths] = group;
    for (Table table : {rates_table(fmt::format("{} on {}, under load: {}", model, side, lengths), levels),
                        times_table(levels)}) {
      table.is_detail = report.compares;
      section.tables.push_back(std::move(table));
    }
    for (const auto& it : report.rows<Saturation>()) {
      if (std::tuple(it.model, it.side, it.lengths) == group)
        section.tables.push_back({.title = fmt::format("{} on {}, {}: {}", model, side, lengths, it.reason),
                                  .is_detail = report.ranks});
    }
  }
  return section;
}

}  // namespace bracket
