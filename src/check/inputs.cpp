#include "check/inputs.hpp"

#include <fmt/core.h>

#include "check/scripted/dialect.hpp"
#include "checks/load/run.hpp"
#include "gguf/header.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "workload/prompt.hpp"

namespace bracket {

void check_model_files(const Plan& plan, const Model& model) {
  const Environment outer = current_environment();
  std::vector<std::string> paths;
  for (const auto& side : plan.sides_for(model)) {
    if (!side.is_local()) continue;
    if (model.checks.needs_scripted_model()) side_template(side, outer);
    if (!served_model(side, model).empty()) add_once(paths, served_model(side, model));
  }
  for (const auto& path : paths) {
    try {
      read_model_header(path);
    } catch (const InputError& error) {
      if (plan.models.size() == 1) throw;
      throw InputError(fmt::format("{}: {}. Or leave it out, by naming the others with --only", model.label,
                                   error.what()));
    }
    if (!is_file(path))
      throw InputError(
          fmt::format("model '{}' does not exist; give the first file of the split model", path));
  }
}

Inputs load_inputs(const CheckPlan& checks) {
  Inputs inputs;
  if (!checks.speed.corpus.empty()) inputs.corpus = load_corpus(checks.speed.corpus);
  if (!checks.load.replay.empty()) inputs.replay = load_replay(checks.load.replay);
  if (checks.includes(Check::load)) require_room_for_load(checks.load, inputs.replay.size());
  if (checks.is_load_alone()) return inputs;
  Scenario scenario = load_scenarios(checks.scenarios);
  inputs.cases = std::move(scenario.cases);
  inputs.tasks = std::move(scenario.tasks);
  inputs.control = control_case();
  if (checks.includes(Check::api)) inputs.requests = std::move(scenario.requests);
  for (const auto& request : inputs.requests) {
    if (!request.say) continue;
    ToolCase& speech = inputs.speeches.emplace_back(
        request.say->call
            ? inputs.control
            : ToolCase{.expected = {"assistant", request.say->content, request.say->reasoning}});
    speech.name = speech_name(request);
  }
  if (!checks.chat_template_file.empty()) {
    inputs.chat_template =
        read_text_file(checks.chat_template_file, "--chat-template-file", k_largest_template);
    if (!contains(inputs.chat_template, "messages") || parse_json(inputs.chat_template)) {
      throw InputError(
          fmt::format("--chat-template-file '{}' is not a Jinja chat template; give a .jinja file, or the "
                      "model itself with -m",
                      checks.chat_template_file));
    }
  }
  return inputs;
}

}  // namespace bracket
