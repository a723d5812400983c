#include "run/outline.hpp"

#include <fmt/core.h>

#include <climits>
#include "checks/load/fit.hpp"
#include "model/order.hpp"
#include "server/invocation.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

std::string model_name(const Model& model) {
  return model.label.empty() ? "the server's model" : model.label;
}

std::string token_list(const std::vector<int>& sizes) {
  std::vector<std::string> words;
  words.reserve(sizes.size());
  for (const int size : sizes) words.push_back(format_tokens(size));
  return join(words, ",");
}

PlannedModel planned_model(const Plan& plan, const Model& model) {
  PlannedModel planned{model_name(model)};
  for (const Check check : model.checks.list)
    planned.checks.emplace_back(check == Check::spec && !model.checks.given ? "spec if a side drafts"
                                                                            : name_of(check));
  const PromptSettings& speed = model.checks.speed;
  if (model.checks.includes(Check::speed))
    planned.workloads = fmt::format("-p {} -n {} -d {} -r {}", token_list(speed.prompt_tokens),
                                    speed.generated_tokens, token_list(speed.depths), speed.repetitions);
  if (model.checks.includes(Check::load)) {
    Schedule levels{model.label};
    add_load_levels(levels, plan, INT_MAX);
    for (const auto& batch : levels.batches)
      planned.workloads += (planned.workloads.empty() ? "" : ", ") + workload_name(batch.workload);
  }
  return planned;
}

PlannedCommand planned_command(const Side& side, const Model& model, const Environment& outer) {
  PlannedCommand planned{.model = model_name(model), .side = side.label, .notes = side.notes};
  if (side.url) {
    planned.command = to_string(*side.url);
    return planned;
  }
  const Command launch = launch_command(side.command, served_model(side, model), k_port_placeholder, outer);
  planned.command = command_line(launch);
  planned.url = launch.address;
  planned.stop = stop_line(launch);
  return planned;
}

void add_measuring(Outline& outline, const Plan& plan, const Model& model, int number) {
  Bracket bracket{model.label, number};
  for (std::size_t i = 1; i < plan.sides.size(); ++i) bracket.candidates.push_back(plan.sides[i].label);
  const int last = number == k_cases_bracket || !plan.compares() || !model.checks.is_timed()
                       ? number
                       : plan.brackets.value_or(1);
  for (; bracket.number <= last; ++bracket.number) {
    PlannedStage stage{model_name(model), bracket_name(plan, bracket.number)};
    for (const auto& group : launch_order(plan, bracket)) stage.sides.push_back(join(group, " and "));
    if (number == k_cases_bracket && plan.compares())
      stage.sides.push_back(plan.baseline().label + " if they disagree");
    outline.order.push_back(std::move(stage));
  }
}

}  // namespace

Outline outline_of(const Plan& plan, const Environment& outer) {
  Outline outline{.notes = plan.skipped};
  for (const auto& model : plan.models) {
    outline.models.push_back(planned_model(plan, model));
    PlannedStage preflight{model_name(model), "preflight"};
    for (const auto& side : plan.sides_for(model)) {
      outline.commands.push_back(planned_command(side, model, outer));
      preflight.sides.push_back(side.label);
    }
    if (model.checks.loads_model()) outline.order.push_back(std::move(preflight));
  }
  for (const auto& model : plan.models) {
    PlannedStage parser{model_name(model), "twice over on a scripted model"};
    for (const auto& side : plan.sides_for(model)) {
      if (side.is_local()) parser.sides.push_back(side.label);
    }
    const bool has_pair = plan.baseline().is_local() && (parser.sides.size() > 1 || !plan.compares());
    if (model.checks.needs_scripted_model() && has_pair) outline.order.push_back(std::move(parser));
  }
  for (const auto& model : plan.models) {
    if (has_cases_bracket(plan) && model.checks.has_cases())
      add_measuring(outline, plan, model, k_cases_bracket);
  }
  for (const auto& model : plan.models) {
    if (model.checks.is_timed() || (!has_cases_bracket(plan) && model.checks.has_cases()))
      add_measuring(outline, plan, model, 1);
    if (model.checks.is_timed() && plan.compares() && !plan.brackets)
      outline.then = fmt::format("Each timed model goes on until it is decided, or has had its share of {}.",
                                 format_seconds(plan.budget_s));
  }
  return outline;
}

}  // namespace bracket
