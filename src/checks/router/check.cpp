#include "checks/router/router.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(RouterFacts, models, tried, switch_s, loads_on_demand)

namespace {

struct RouterRow {
  std::string side;
  int models = 0;
  Strings tried;
  std::optional<double> switch_s;
};
BRACKET_FIELDS(RouterRow, side, models, tried, switch_s)

Rulings compare_facts(const Comparison& comparison, const RouterFacts& before, const RouterFacts& after) {
  const Strings lost = filtered(before.models, [&](const std::string& it) { return !has(after.models, it); });
  Rulings rulings = {
      {.change = comparison.change_of(true, lost.empty()),
       .detail = lost.empty() ? "" : "/models no longer lists " + shorten(join(lost, ", "), 200),
       .name = k_list_case}};
  if (before.loads_on_demand && !after.loads_on_demand)
    rulings.push_back(
        {.change = Change::regressed, .detail = "a request no longer loads its model", .name = "on-demand"});
  if (!comparison.compares() || !before.switch_s || !after.switch_s) return rulings;
  // Loads vary far more than requests do, so only a gross loss counts.
  const bool is_slower = *after.switch_s > 2 * *before.switch_s + 1;
  rulings.push_back({.change = comparison.change_of(true, !is_slower),
                     .detail = fmt::format("a switch takes {:.1f} s, and {:.1f} s on {}", *after.switch_s,
                                           *before.switch_s, comparison.baseline()),
                     .harm = Harm::long_wait,
                     .name = "switch-time",
                     .source = "switch"});
  return rulings;
}

// Why the side's router cannot be judged; empty when it can.
std::string router_obstacle(const Comparison& comparison) {
  const RouterFacts* before = router_facts(comparison.before);
  if (before == nullptr || router_facts(comparison.after) == nullptr)
    return fmt::format("{} is not a router", before == nullptr ? comparison.baseline() : comparison.side);
  return before->tried.empty() ? "the router lists no chat model" : "";
}

Rulings compare_routers(const Comparison& comparison) {
  if (!router_obstacle(comparison).empty()) return {};
  Rulings rulings =
      compare_facts(comparison, *router_facts(comparison.before), *router_facts(comparison.after));
  for (Ruling& it : each_case(comparison, works_or_fails)) {
    it.harm = Harm::answer;
    if (it.name != k_list_case) rulings.push_back(std::move(it));
  }
  return rulings;
}

void assess_router(const Assessment& assessment) {
  for (const auto& side : assessment.plan().sides) {
    if (const RouterFacts* facts = router_facts(assessment.tries(side.label, k_router)))
      assessment.report.add_row(
          RouterRow{side.label, static_cast<int>(facts->models.size()), facts->tried, facts->switch_s});
  }
  for (const auto& side : assessment.judged_sides()) {
    if (const std::string why = router_obstacle(comparison_of(assessment, k_router, side)); !why.empty())
      assessment.note_coverage(side, why);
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

}  // namespace

Check router_check() {
  return {.name = k_router,
          .runs = ByDefault::never,
          .subject = "the router",
          .model_kind = ModelKind::router,
          .stored = {values_of<RouterFacts>()},
          .cases = router_cases,
          .compare = compare_routers,
          .assess = assess_router,
          .present = present_router};
}

}  // namespace bracket
