#include "data/store/shared_fields.hpp"
#include "report/formats.hpp"

namespace bracket {

BRACKET_FIELDS(SideResult, side, name, verdict, reason, command, build)
BRACKET_FIELDS(CaseFailure, side, kind, variant, place, expected, received, request, reply, server, curl)
BRACKET_FIELDS(ArmResult, side, model, launch, bracket, ending, log, gpu_layers, conditions)

BRACKET_FIELDS(Offload, gpu_layers, layers, model_mib, devices)

BRACKET_FIELDS(Cell, model, side, workload, metric, unit, higher_is_better, gated, (old_value, "old"),
               (new_value, "new"), delta_pct, interval_pct, drift_pct, within_drift, verdict, brackets,
               old_arms, new_arms, set_aside, detectable_pct, brackets_needed)
BRACKET_FIELDS(CaseResult, model, side, check, (name, "case"), change, detail, cause, cure, accepted, failure)
BRACKET_FIELDS(Untested, model, side, check, (is_whole, "whole"), cases, reason, accepted)
BRACKET_FIELDS(Reason, model, side, effect, (ground, "kind"), check, (name, "case"), text)
BRACKET_FIELDS(Place, workload, metric, value, delta_pct, rank, tied)
BRACKET_FIELDS(Standing, model, side, rank, tied_with, places, reason)
BRACKET_FIELDS(ModelResult, model, side, verdict, reason, winner, config)

namespace {

// A report names a workload, and lists just the launches that were set aside.
struct ByName {
  static Json write(const Workload& workload) { return workload.name; }
  static Json write(const std::map<int, double>& set_aside) {
    return mapped(set_aside, [](const auto& it) { return it.first; });
  }
};

// Null for a sweep or a log.
Json card_json(const Report& report) {
  if (report.sides.empty() || report.worst_side().card.rows.empty()) return {};
  const Card& card = report.worst_side().card;
  Json json = {{"side", report.worst_side().side}};
  for (const CardRow& it : card.rows)
    json[name_of(it.question)] = {{"answer", it.phrase().text}, {"detail", it.detail}};
  json.update({{"changed", card.changed}, {"caveats", card.caveats}, {"not_tested", card.not_tested}});
  return json;
}

Json offload_json(const SideOffload& row) {
  Json json = {{"model", row.model}, {"side", row.side}};
  json.update(encode(row.offload));
  return json;
}

}  // namespace

std::string render_json(const Report& report) {
  const Json shared = {{"format", report.format},
                       {"verdict", encode(report.verdict)},
                       {"headline", report.headline},
                       {"card", card_json(report)},
                       {"reason", report.reason},
                       {"reasons", encode(report.reasons)},
                       {"sides", encode(report.sides)},
                       {"arms", encode(report.arms)},
                       {"offload", mapped(report.offloads, offload_json)},
                       {"speed", encode(report.cells, ByName())},  // the cells of every timed check
                       {"cases", encode(report.cases)},
                       {"not_tested", encode(report.untested)},
                       {"accept", report.accept},
                       {"bisect", report.bisect},
                       {"findings", encode(report.findings)},
                       {"models", encode(report.models)},
                       {"skipped_models", mapped(report.left_out,
                                                 [](const LeftOut& it) {
                                                   return Json{{"model", it.model}, {"reason", it.reason}};
                                                 })},
                       {"ranking", encode(report.ranking, ByName())},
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
