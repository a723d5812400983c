#include "formats/formats.hpp"
#include "store/shared_fields.hpp"

namespace bracket {

BRACKET_FIELDS(SideResult, side, verdict, reason, command, build)
BRACKET_FIELDS(CaseFailure, side, kind, variant, place, expected, received, request, reply, server, curl)
BRACKET_FIELDS(ArmResult, side, model, launch, bracket, ending, log, gpu_layers, conditions)

BRACKET_FIELDS(ModelResult, model, side, verdict, reason, winner)

namespace {

Json cell_json(const Cell& cell) {
  const auto set_aside = mapped(cell.set_aside, [](const auto& it) { return it.first; });
  return {{"model", cell.model},
          {"side", cell.side},
          {"workload", cell.workload.name},
          {"metric", encode(cell.metric)},
          {"unit", encode(cell.unit)},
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

Json standing_json(const Standing& standing) {
  Json places = Json::array();
  for (const auto& place : standing.places) {
    places.push_back({{"workload", place.workload.name},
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
  const Json shared = {{"format", report.format},
                       {"verdict", encode(report.verdict)},
                       {"reason", report.reason},
                       {"sides", encode(report.sides)},
                       {"arms", encode(report.arms)},
                       {"speed", mapped(report.cells, cell_json)},  // the cells of every timed check
                       {"cases", mapped(report.cases, case_json)},
                       {"findings", encode(report.findings)},
                       {"models", encode(report.models)},
                       {"ranking", mapped(report.ranking, standing_json)},
                       {"ranks", report.ranks},
                       {"skipped", report.was_skipped},
                       {"margin_pct", report.margin_pct},
                       {"interleaved", report.interleaved},
                       {"seed", report.seed},
                       {"created", report.created},
                       {"seconds", report.seconds},
                       {"folder", report.folder},
                       {"host", encode(report.host)}};
  Json json;
  for (const auto& item : shared.items()) {
    for (const auto& section : report.sections) {
      for (const auto& field : section.fields) {
        if (field.before == item.key()) json[field.key] = Json::parse(field.json);
      }
    }
    json[item.key()] = item.value();
  }
  return to_text(json, 2) + "\n";
}

}  // namespace bracket
