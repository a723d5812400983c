
#include "checks/recall/recall.hpp"
#include "store/stored_as.hpp"

namespace bracket {
namespace {

constexpr Option k_deep_recall{"deep-recall", "",
                               "Also try recall near the context limit, and let replies run long",
                               OptionKind::on_off};

}  // namespace

BRACKET_FIELDS(RecallSettings, deep_recall)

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
          .assess = assess_recall};
}

}  // namespace bracket
