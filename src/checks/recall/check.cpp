
#include "checks/recall/recall.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {
namespace {

constexpr Option k_deep_recall{"deep-recall", "",
                               "Also try recall near the context limit, and let replies run long",
                               OptionKind::on_off};

}  // namespace

BRACKET_FIELDS(RecallSettings, deep_recall)
BRACKET_FIELDS(ReplyLength, tokens, ran_to_limit)

// Asks for planted codes back, and looks at a natural reply.
Check recall_check() {
  return {.name = k_recall,
          .runs = ByDefault::when_comparing,
          .subject = "the model's answers",
          .plants_codes = true,
          .options = {k_deep_recall},
          .configure =
              [](Settings& settings, CheckPlan& plan) {
                plan.settings.edit<RecallSettings>() = {settings[k_deep_recall].is_on()};
              },
          .stored = {values_of<ReplyLength>(), settings_named<RecallSettings>("")},
          .cases = recall_cases,
          .compare = compare_recall};
}

}  // namespace bracket
