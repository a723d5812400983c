#include "checks/router/router.hpp"
#include "data/store/stored_as.hpp"
#include "harness/costs.hpp"

namespace bracket {

BRACKET_FIELDS(RouterFacts, launch, models, tried, switch_s, loads_on_demand)

namespace {

struct RouterRow {
  std::string side;
  int models = 0;
  Strings tried;
  std::optional<double> switch_s;
};
BRACKET_FIELDS(RouterRow, side, models, tried, switch_s)

const Observation* router_case(const Assessment& assessment, const std::string& side,
                               const std::string& name) {
  for (const Observation* it : assessment.records<Observation>(side)) {
    if (it->check == k_router && it->name == name) return it;
  }
  return nullptr;
}

void assess_steps(const Assessment& assessment, const std::string& side) {
  for (const Observation* after : assessment.records<Observation>(side)) {
    const Observation* before = router_case(assessment, assessment.baseline(), after->name);
    if (after->check != k_router || before == nullptr) continue;
    const Change change = assessment.change_of(before->problem.empty(), after->problem.empty());
    CaseResult result = assessment.new_case(
        side, after->name, change, change == Change::fixed ? "before, " + before->problem : after->problem);
    result.harm = Harm::answer;
    assessment.add(std::move(result));
  }
}

void compare_facts(const Assessment& assessment, const std::string& side, const RouterFacts& before,
                   const RouterFacts& after) {
  const Strings lost = filtered(before.models, [&](const std::string& it) { return !has(after.models, it); });
  assessment.add(
      assessment.new_case(side, "list", assessment.change_of(true, lost.empty()),
                          lost.empty() ? "" : "/models no longer lists " + shorten(join(lost, ", "), 200)));
  if (before.loads_on_demand && !after.loads_on_demand)
    assessment.add(
        assessment.new_case(side, "on-demand", Change::regressed, "a request no longer loads its model"));
  if (!assessment.compares() || !before.switch_s || !after.switch_s) return;
  // Loads vary far more than requests do, so only a gross loss counts.
  const bool is_slower = *after.switch_s > 2 * *before.switch_s + 1;
  CaseResult result =
      assessment.new_case(side, "switch-time", is_slower ? Change::regressed : Change::both_pass,
                          fmt::format("a switch takes {:.1f} s, and {:.1f} s on {}", *after.switch_s,
                                      *before.switch_s, assessment.baseline()));
  result.source = "switch";
  result.harm = Harm::long_wait;
  assessment.add(std::move(result));
}

void assess_router(const Assessment& assessment) {
  for (const auto& side : assessment.plan().sides) {
    if (const auto* facts = assessment.first<RouterFacts>(side.label))
      assessment.report.add_row(
          RouterRow{side.label, static_cast<int>(facts->models.size()), facts->tried, facts->switch_s});
  }
  const auto* before = assessment.first<RouterFacts>(assessment.baseline());
  for (const auto& side : assessment.judged_sides()) {
    const auto* after = assessment.first<RouterFacts>(side);
    if (before == nullptr || after == nullptr) {
      assessment.note_coverage(
          side, fmt::format("{} is not a router", before == nullptr ? assessment.baseline() : side));
    } else if (before->tried.empty()) {
      assessment.note_coverage(side, "the router lists no chat model");
    } else {
      compare_facts(assessment, side, *before, *after);
      assess_steps(assessment, side);
    }
  }
}

Section present_router(const Report& report) {
  const auto& rows = report.rows<RouterRow>();
  Section section{.fields = {json_field(k_router, rows)}};
  Table table{.title = "The router",
              .columns = {{"side"}, {"models", true}, {"tried"}, {"seconds to switch", true}}};
  for (const RouterRow& it : rows) {
    table.rows.push_back({{it.side},
                          {std::to_string(it.models)},
                          {join(it.tried, ", ")},
                          {it.switch_s ? fmt::format("{:.2f}", *it.switch_s) : "-"}});
    section.measure({k_router, it.side, ""}, "router_switch", Unit::s, it.switch_s);
  }
  if (!rows.empty()) section.tables.push_back(std::move(table));
  return section;
}

std::vector<CaseName> router_cases(const CheckPlan& /*plan*/, const Inputs& /*inputs*/) {
  auto cases = plain_cases({"list", "load", "answer", "switch", "at-once", "unload", "stop"});
  append(cases, {{"on-demand", {"list"}}, {"switch-time", {"switch"}}});
  return cases;
}

// It loads a model about eight times, and picks the smallest.
double router_cost_s(const Run& run, const std::string& model, const Pace& /*pace*/) {
  double least_s = HUGE_VAL;
  for (const Model& it : run.plan().models) {
    if (it.label != model) least_s = std::min(least_s, load_s(run, run.plan().baseline().label, it.label));
  }
  return 8 * (std::isfinite(least_s) ? least_s : 1);
}

}  // namespace

Check router_check() {
  return {.name = k_router,
          .runs = ByDefault::never,
          .model_kind = ModelKind::router,
          .case_names = router_cases,
          .stored = {.records = {record_named<RouterFacts>("router_facts")}},
          .cost_s = router_cost_s,
          .run = run_router,
          .assess = assess_router,
          .present = present_router};
}

}  // namespace bracket
