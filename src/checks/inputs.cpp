#include "checks/inputs.hpp"

#include <fmt/core.h>

#include "checks/calls/dialect.hpp"
#include "gguf/header.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "workload/prompt.hpp"

namespace bracket {
namespace {

void check_files_of(const Side& side, const Plan& plan) {
  if (side.url) return;
  if (has(plan.checks, Check::parser)) side_template(side, current_environment());
  for (const auto& model : plan.models) {
    const std::string& path = served_model(side, model);
    if (path.empty()) continue;
    read_model_header(path);
    if (!is_file(path))
      throw InputError(
          fmt::format("model '{}' does not exist; give the first file of the split model", path));
  }
}

}  // namespace

Inputs load_inputs(const Plan& plan) {
  for (const auto& side : plan.sides) check_files_of(side, plan);
  Inputs inputs;
  if (!plan.speed.corpus.empty()) inputs.corpus = load_corpus(plan.speed.corpus);
  if (has(plan.checks, Check::tools) || has(plan.checks, Check::parser) || !plan.scenarios.empty()) {
    inputs.cases = load_scenarios(plan.scenarios);
    inputs.control = control_case();
  }
  if (!plan.chat_template_file.empty()) {
    inputs.chat_template =
        read_text_file(plan.chat_template_file, "--chat-template-file", k_largest_template);
    if (!contains(inputs.chat_template, "messages") || parse_json(inputs.chat_template)) {
      throw InputError(
          fmt::format("--chat-template-file '{}' is not a Jinja chat template; give a .jinja file, or the "
                      "model itself with -m",
                      plan.chat_template_file));
    }
  }
  return inputs;
}

}  // namespace bracket
