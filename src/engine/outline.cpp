#include "engine/outline.hpp"

#include <climits>

#include "base/units.hpp"
#include "data/order.hpp"
#include "llama/server/invocation.hpp"

namespace bracket {
namespace {

std::string model_name(const Model& model) {
  return model.label.empty() ? "the server's model" : model.label;
}

PlannedModel planned_model(const CheckList& checks, const Plan& plan, const Model& model) {
  PlannedModel planned{model_name(model)};
  Strings workloads;
  for (const Check* check : checks.in_run_order(&model.checks)) {
    planned.checks.push_back(check->name +
                             (model.checks.given || check->only_if.empty() ? "" : " " + check->only_if));
    if (check->timed && check->timed->outline != nullptr)
      workloads.push_back(check->timed->outline(plan, model.checks));
  }
  planned.workloads = join(workloads, ", ");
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
  const int last = number == k_cases_bracket || !plan.compares() || !model.checks.needs.timed_arms
                       ? number
                       : plan.brackets.value_or(1);
  for (; bracket.number <= last; ++bracket.number) {
    PlannedStage stage{model_name(model), bracket_name(plan, bracket)};
    if (has_preflight_in_arms(plan, model) &&
        bracket.number == (has_cases_bracket(plan) ? k_cases_bracket : 1))
      stage.stage = "preflight and " + stage.stage;
    for (const auto& group : launch_order(plan, bracket)) stage.sides.push_back(join(group, " and "));
    outline.order.push_back(std::move(stage));
  }
}

}  // namespace

Outline outline_of(const CheckList& checks, const Plan& plan, const Environment& outer) {
  Outline outline{.notes = plan.skipped};
  append(outline.notes, mapped(plan.warnings, [](const std::string& it) { return "warning: " + it; }));
  for (const auto& model : plan.models) {
    outline.models.push_back(planned_model(checks, plan, model));
    PlannedStage preflight{model_name(model), "preflight"};
    for (const auto& side : plan.sides_for(model)) {
      outline.commands.push_back(planned_command(side, model, outer));
      preflight.sides.push_back(side.label);
    }
    if (model.checks.loads_model() && !has_preflight_in_arms(plan, model))
      outline.order.push_back(std::move(preflight));
  }
  for (const auto& model : plan.models) {
    PlannedStage scripted{model_name(model), "on tiny models"};
    for (const auto& side : plan.sides_for(model)) {
      if (side.is_local()) scripted.sides.push_back(side.label);
    }
    const bool has_pair =
        plan.sides_for(model)[0].is_local() && (scripted.sides.size() > 1 || !plan.compares());
    if (model.checks.needs.scripted_model && has_pair) outline.order.push_back(std::move(scripted));
  }
  for (const auto& model : plan.models) {
    if (has_cases_bracket(plan) && model.checks.needs.cases)
      add_measuring(outline, plan, model, k_cases_bracket);
  }
  for (const auto& model : plan.models) {
    if (model.checks.needs.timed_arms || (!has_cases_bracket(plan) && model.checks.needs.cases))
      add_measuring(outline, plan, model, 1);
    if (model.checks.needs.timed_arms && plan.compares() && !plan.brackets)
      outline.then = fmt::format("Each timed model goes on until it is decided, or has had its share of {}.",
                                 format_seconds(plan.budget_s));
  }
  return outline;
}

}  // namespace bracket
