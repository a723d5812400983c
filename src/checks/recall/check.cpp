
#include "checks/recall/recall.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {
namespace {

constexpr Option k_deep_recall{"deep-recall", "",
                               "Also try recall near the context limit, and let replies run long",
                               OptionKind::on_off};

// It is not known yet whether the model can be told not to think.
double recall_cost_s(const Run& run, const std::string& model, const Pace& pace) {
  const bool thinks = find_server_info(run, run.plan().baseline().label, model)->thinks;
  return pace.prefill(5000) + pace.decode(400, 500) +
         (thinks ? std::min(pace.decode(2000, 1000), recall_allowance_s(run.plan(), model)) : 0);
}

// Whether the model can recall at all decides what the later cases ask. The timed prompts hold codes too.
std::vector<CaseName> recall_cases(const CheckPlan& plan, const Inputs& /*inputs*/) {
  auto cases = plain_cases({"natural-reply", "natural-reply-on-topic", "codes"});
  for (const char* name : {"legible-reply", "natural-reply-after-long-prompt", "after-cache-restore",
                           "concurrent", "concurrent-dictation"})
    cases.push_back({name, {"codes"}});
  if (plan.settings.get<RecallSettings>().deep_recall) cases.push_back({"near-context-limit", {"codes"}});
  append(cases,
         {{"reply-length", {"natural-reply"}}, {.name = "pp", .helpers = {"speed:pp*"}, .is_prefix = true}});
  return cases;
}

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
          .write_options =
              [](const CheckPlan& plan, Settings& settings) {
                if (plan.settings.get<RecallSettings>().deep_recall) settings[k_deep_recall] = {{"true"}};
              },
          .case_names = recall_cases,
          .stored = {.settings = settings_named<RecallSettings>("")},
          .cost_s = recall_cost_s,
          .run = run_recall,
          .assess = assess_recall};
}

}  // namespace bracket
