
#include "checks/recall/recall.hpp"
#include "store/stored_as.hpp"

namespace bracket {
namespace {

constexpr Option k_deep_recall{"deep-recall", "",
                               "Also try recall near the context limit, and let replies run long",
                               OptionKind::on_off};

bool has_disagreement(const Run& run, const std::string& model) {
  return std::ranges::any_of(
      records_of<Observation>(run, run.plan().baseline().label, model),
      [&](const Observation* it) { return it->check == k_recall && sides_disagree(run, model, it->name); });
}

}  // namespace

BRACKET_FIELDS(RecallSettings, deep_recall)

std::vector<const Observation*> recall_tries(const Run& run, std::string_view side, std::string_view model,
                                             std::string_view name) {
  return filtered(records_of<Observation>(run, side, model),
                  [&](const Observation* it) { return it->check == k_recall && it->name == name; });
}

bool sides_disagree(const Run& run, std::string_view model, std::string_view name) {
  const auto firsts = mapped(run.plan().sides, [&](const Side& side) {
    const auto tries = recall_tries(run, side.label, model, name);
    return tries.empty() ? CaseOutcome::not_testable : tries[0]->outcome;
  });
  return firsts[0] == CaseOutcome::works && has(firsts, CaseOutcome::fails);
}

// Asks for planted codes back, and looks at a natural reply.
Check recall_check() {
  return {.name = k_recall,
          .runs = ByDefault::when_comparing,
          .plants_codes = true,
          .options = {k_deep_recall},
          .configure =
              [](Settings& settings, CheckPlan& plan) {
                plan.settings.edit<RecallSettings>() = {settings[k_deep_recall].is_on()};
              },
          .stored = {.settings = settings_named<RecallSettings>("")},
          .cost_s = [](const CheckPlan& /*plan*/,
                       const Pace& pace) { return pace.prefill(5000) + pace.decode(400, 500); },
          .run = run_recall,
          .wants_baseline_again = has_disagreement,
          .assess = assess_recall};
}

}  // namespace bracket
