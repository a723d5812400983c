#include "harness/inputs.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "harness/prompt_settings.hpp"
#include "harness/scripted/dialect.hpp"
#include "llama/requests/prompt.hpp"

namespace bracket {

void check_model_files(const Plan& plan, const Model& model) {
  const Environment outer = current_environment();
  Strings paths;
  for (const auto& side : plan.sides_for(model)) {
    if (!side.is_local()) continue;
    if (model.checks.needs.scripted_model) side_template(side, outer);
    if (!served_model(side, model).empty()) add_once(paths, served_model(side, model));
  }
  for (const auto& path : paths) {
    try {
      read_model_header(path);
    } catch (const InputError& error) {
      if (plan.models.size() == 1 || model.is_imported) throw;
      throw InputError("{}: {}. Or leave it out, with --except", model.label, error.what());
    }
    if (!is_file(path))
      throw InputError("model '{}' does not exist; give the first file of the split model", path);
  }
}

CaseReaders case_readers(const CheckList& checks) {
  CaseReaders readers;
  for (const Check& check : checks.all()) {
    if (check.reads_tool_cases) readers.insert(readers.begin(), {check.name, check.has_users_cases()});
  }
  return readers;
}

void load_inputs(const CheckList& checks, CheckPlan& plan) {
  Inputs inputs;
  if (const std::string& corpus = plan.settings.get<PromptSettings>().corpus; !corpus.empty())
    inputs.corpus = load_corpus(corpus);
  if (!plan.takes_any_server() || !plan.scenarios.empty())
    inputs.scenario = load_scenarios(plan.scenarios, case_readers(checks));
  if (!plan.routes && std::ranges::none_of(checks.in_run_order(&plan), &Check::sends_requests))
    plan.unsent_requests =
        static_cast<int>(std::ranges::count_if(inputs.scenario.requests, &ApiRequest::is_users));
  if (checks.codec().needs_of(plan.list).scripted_model)
    inputs.scripts = {control_case(case_readers(checks))};
  for (const Check* check : checks.in_run_order(&plan)) {
    if (check->prepare != nullptr) check->prepare(plan, inputs);
  }
  if (!plan.takes_any_server() && !plan.chat_template_file.empty()) {
    inputs.chat_template =
        read_text_file(plan.chat_template_file, "--chat-template-file", k_largest_template);
    if (!contains(inputs.chat_template, "messages") || parse_json(inputs.chat_template)) {
      throw InputError(
          "--chat-template-file '{}' is not a Jinja chat template; give a .jinja file, or the model itself "
          "with -m",
          plan.chat_template_file);
    }
  }
  plan.inputs = std::make_shared<const Inputs>(std::move(inputs));
}

}  // namespace bracket
