#include "record/shared_fields.hpp"
#include "report/formats.hpp"

namespace bracket {

BRACKET_FIELDS(SideResult, side, verdict, reason, command, build)
BRACKET_FIELDS(CaseFailure, side, kind, variant, place, expected, received, request, reply, server, curl)
BRACKET_FIELDS(ArmResult, side, model, launch, bracket, ending, log, gpu_layers, conditions)
BRACKET_FIELDS(ModelResult, model, side, verdict, reason, winner)

namespace {

Json cell_json(const SpeedCell& cell) {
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
  return {{"model", result.model},
          {"side", result.side},
          {"check", result.check},
          {"case", result.name},
          {"change", encode(result.change)},
          {"detail", result.detail},
          {"failure", encode(result.failure)}};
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
               {"findings", encode(report.findings)},
               {"models", encode(report.models)},
               {"ranking", Json::array()},
               {"ranks", report.ranks},
               {"margin_pct", report.margin_pct},
               {"interleaved", report.interleaved},
               {"seed", report.seed},
               {"created", report.created},
               {"seconds", report.seconds},
               {"folder", report.folder},
               {"host", encode(report.host)}};
  for (const auto& cell : report.speed) json["speed"].push_back(cell_json(cell));
  for (const auto& result : report.cases) json["cases"].push_back(case_json(result));
  for (const auto& standing : report.ranking) json["ranking"].push_back(standing_json(standing));
  return to_text(json, 2) + "\n";
}

}  // namespace bracket
