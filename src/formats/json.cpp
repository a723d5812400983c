#include "formats/formats.hpp"
#include "store/shared_fields.hpp"

namespace bracket {

BRACKET_FIELDS(SideResult, side, verdict, reason, command, build)
BRACKET_FIELDS(CaseFailure, side, kind, variant, place, expected, received, request, reply, server, curl)
BRACKET_FIELDS(ArmResult, side, model, launch, bracket, ending, log, gpu_layers, conditions)
BRACKET_FIELDS(CacheResult, model, side, turns)
BRACKET_FIELDS(MemoryResult, model, side, ready_s, peak_ram_mib, vram_mib, growth_prompts, ram_growth_mib,
               vram_growth_mib)
BRACKET_FIELDS(Percentiles, p50, p90, p99)
BRACKET_FIELDS(ModelResult, model, side, verdict, reason, winner)

namespace {

Json cell_json(const Cell& cell) {
  std::vector<int> set_aside;
  set_aside.reserve(cell.set_aside.size());
  for (const auto& [launch, offset] : cell.set_aside) set_aside.push_back(launch);
  return {{"model", cell.model},
          {"side", cell.side},
          {"workload", workload_name(cell.workload)},
          {"metric", encode(cell.metric)},
          {"unit", cell.unit},
          {"higher_is_better", cell.higher_is_better},
          {"gated", cell.gated},
          {"old", encode(cell.old_value)},
          {"new", encode(cell.new_value)},
          {"delta_pct", encode(cell.delta_pct)},
          {"interval_pct", encode(cell.interval_pct)},
          {"drift_pct", encode(cell.drift_pct)},
          {"within_drift", encode(cell.within_drift)},
          {"verdict", encode(cell.verdict)},
          {"brackets", cell.brackets},
          {"old_arms", encode(cell.old_arms)},
          {"new_arms", encode(cell.new_arms)},
          {"set_aside", encode(set_aside)},
          {"detectable_pct", encode(cell.detectable_pct)},
          {"brackets_needed", encode(cell.brackets_needed)}};
}

Json case_json(const CaseResult& result) {
  return {{"model", result.model},           {"side", result.side},
          {"check", result.check},           {"case", result.name},
          {"change", encode(result.change)}, {"detail", result.detail},
          {"accepted", result.accepted},     {"failure", encode(result.failure)}};
}

Json acceptance_json(const Acceptance& row) {
  const DraftTotals& totals = row.totals;
  const auto if_known = [](bool known, auto value) { return known ? Json(value) : Json(); };
  const bool replies_say = totals.reply_drafted > 0 || totals.drafted == 0;
  return {{"model", row.model},
          {"side", row.side},
          {"workload", workload_name(row.workload)},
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

Json level_json(const std::optional<LoadLevel>& level) {
  return {{"concurrency", level && !level->is_open() ? Json(level->concurrency) : Json()},
          {"rate", level && level->is_open() ? Json(level->rate) : Json()}};
}

Json load_json(const LoadResult& it) {
  Json failures = Json::object();
  Json exclusions = Json::object();
  for (const auto& [outcome, count] : it.problems)
    (is_failure(outcome) ? failures : exclusions)[std::string(name_of(outcome))] = count;
  Json json = {{"model", it.model}, {"side", it.side}, {"workload", workload_name(it.workload)}};
  json.update(level_json(it.workload.load));
  json.update({{"seconds", it.seconds},
               {"completed", it.completed},
               {"failed", it.failed},
               {"failures", failures},
               {"excluded", it.excluded},
               {"exclusions", exclusions},
               {"requests_per_s", encode(it.requests_per_s)},
               {"tokens_per_s", encode(it.tokens_per_s)},
               {"prompt_tokens_per_s", encode(it.prompt_tokens_per_s)},
               {"mean_prompt_tokens", encode(it.mean_prompt_tokens)},
               {"mean_cached_tokens", encode(it.mean_cached_tokens)},
               {"mean_tokens", encode(it.mean_tokens)},
               {"ttft_ms", encode(it.ttft_ms)},
               {"tpot_ms", encode(it.tpot_ms)},
               {"stall_ms", encode(it.stall_ms)},
               {"stall_error_ms", it.stall_error_ms},
               {"latency_ms", encode(it.latency_ms)},
               {"queue_ms", encode(it.queue_ms)},
               {"prefill_ms", encode(it.prefill_ms)},
               {"goodput_per_s", encode(it.goodput_per_s)},
               {"goodput_pct", encode(it.goodput_pct)},
               {"late", it.late},
               {"most_late_ms", it.most_late_ms},
               {"keeps_up", encode(it.keeps_up)}});
  return json;
}

Json saturation_json(const Saturation& it) {
  Json json = {{"model", it.model}, {"side", it.side}, {"lengths", it.lengths}, {"reason", it.reason}};
  json.update(level_json(it.level));
  return json;
}

Json standing_json(const Standing& standing) {
  Json places = Json::array();
  for (const auto& place : standing.places) {
    places.push_back({{"workload", workload_name(place.workload)},
                      {"metric", encode(place.metric)},
                      {"value", place.value},
                      {"delta_pct", place.delta_pct},
                      {"rank", place.rank},
                      {"tied", place.tied}});
  }
  return {{"model", standing.model},         {"side", standing.side}, {"rank", encode(standing.rank)},
          {"tied_with", standing.tied_with}, {"places", places},      {"reason", standing.reason}};
}

}  // namespace

std::string render_json(const Report& report) {
  Json json = {{"format", report.format},
               {"verdict", encode(report.verdict)},
               {"reason", report.reason},
               {"sides", encode(report.sides)},
               {"arms", encode(report.arms)},
               {"speed", Json::array()},
               {"acceptance", Json::array()},
               {"cases", Json::array()},
               {"load", Json::array()},
               {"saturation", Json::array()},
               {"findings", encode(report.findings)},
               {"cache", encode(report.cache)},
               {"memory", encode(report.memory)},
               {"models", encode(report.models)},
               {"ranking", Json::array()},
               {"ranks", report.ranks},
               {"skipped", report.was_skipped},
               {"margin_pct", report.margin_pct},
               {"interleaved", report.interleaved},
               {"seed", report.seed},
               {"created", report.created},
               {"seconds", report.seconds},
               {"folder", report.folder},
               {"host", encode(report.host)}};
  for (const auto& cell : report.cells) json["speed"].push_back(cell_json(cell));
  for (const auto& result : report.cases) json["cases"].push_back(case_json(result));
  for (const auto& row : report.acceptance) json["acceptance"].push_back(acceptance_json(row));
  for (const auto& level : report.load) json["load"].push_back(load_json(level));
  for (const auto& it : report.saturation) json["saturation"].push_back(saturation_json(it));
  for (const auto& standing : report.ranking) json["ranking"].push_back(standing_json(standing));
  return to_text(json, 2) + "\n";
}

}  // namespace bracket
