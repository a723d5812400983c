
#include "base/error.hpp"
#include "base/units.hpp"
#include "checks/spec/spec.hpp"
#include "data/store/stored_as.hpp"
#include "harness/costs.hpp"
#include "harness/prompt_settings.hpp"

namespace bracket {

BRACKET_FIELDS(SpecSettings, contexts, contexts_given, reply_tokens, reply_given, repetitions, tasks,
               long_tasks)
BRACKET_FIELDS(TaskWorkload, prompt, generated, task)
BRACKET_FIELDS(GreedyText, launch, tokens)

namespace {

constexpr Option k_spec_context{"spec-context", "LIST",
                                "Prompt tokens for the spec check; 0 is the task alone (0,8k, shrunk to fit)",
                                OptionKind::list};
constexpr int k_typical_task = 200;  // tokens

void configure_spec(Settings& settings, CheckPlan& plan) {
  auto& spec = plan.settings.edit<SpecSettings>();
  spec.contexts = settings[k_spec_context].token_list(0).value_or(spec.contexts);
  spec.contexts_given = static_cast<bool>(settings[k_spec_context]);
  spec.reply_tokens = settings[option::k_generated_tokens].tokens(2).value_or(spec.reply_tokens);
  spec.reply_given = static_cast<bool>(settings[option::k_generated_tokens]);
  spec.repetitions =
      settings[option::k_repetitions].count(1, k_most_given_repetitions).value_or(spec.repetitions);
}

void list_tasks(CheckPlan& plan, Inputs& inputs) {
  auto& spec = plan.settings.edit<SpecSettings>();
  // A run that is resumed has its tasks already.
  for (const auto& name : spec.tasks) {
    if (!has(mapped(inputs.scenario.tasks, &Task::name), name))
      throw InputError("the task '{}' is no longer in the scenarios; put it back, or start a new run", name);
  }
  spec.tasks = mapped(inputs.scenario.tasks, &Task::name);
  spec.long_tasks =
      mapped(filtered(inputs.scenario.tasks, [](const Task& it) { return it.is_also_long; }), &Task::name);
  if (spec.long_tasks.empty()) spec.long_tasks = spec.tasks;
}

double task_cost_s(const Run& run, const std::string& side, const std::string& model,
                   const Workload& workload) {
  const auto& sizes = workload.as<TaskWorkload>();
  const Pace pace = pace_of(run, side, model);
  return sample_cost_s(run, side, model, workload)
      .value_or(pace.prefill(std::max(sizes.prompt, k_typical_task)) +
                pace.decode(sizes.generated, sizes.prompt));
}

// A total counts as one, and the tasks under it share another.
int gated_task_cells(const Run& run, const std::string& model, const std::string& /*side*/) {
  return 2 * static_cast<int>(std::ranges::count_if(tasks_and_totals(run, model), &Workload::is_total));
}

}  // namespace

Workload task_workload(const TaskWorkload& sizes) {
  const std::string at = sizes.prompt == 0 ? "" : " @ " + format_tokens(sizes.prompt);
  return {k_spec, sizes.task + at, k_all_tasks + at, true, sizes.prompt + sizes.generated, sizes};
}

std::vector<Workload> tasks_and_totals(const Run& run, const std::string& model) {
  std::vector<Workload> workloads;
  for (const auto& task : workloads_of(run, model, k_spec)) {
    const auto& sizes = task.as<TaskWorkload>();
    const Workload total = task_workload({sizes.prompt, sizes.generated, k_all_tasks});
    std::erase(workloads, total);
    append(workloads, {task, total});
  }
  return workloads;
}

// Times natural replies to a set of tasks, and reads how they were drafted.
Check spec_check() {
  return {.name = k_spec,
          .only_if = "if a side drafts",
          .options = {k_spec_context},
          .options_turn_it_on = false,
          .options_follow = option::k_repetitions.key,
          .configure = configure_spec,
          .prepare = list_tasks,
          .stored = {.settings = settings_named<SpecSettings>(k_spec),
                     .records = {record_named<GreedyText>("greedy_text")},
                     .workload = workload_of<TaskWorkload, task_workload>()},
          .timed = Timed{.fit = fit_tasks,
                         .run = run_spec,
                         .cost_s = task_cost_s,
                         .cells = task_cells,
                         .gated_cells = gated_task_cells,
                         .shares_noise =
                             [](const Cell& peer, const Cell& cell) {
                               return peer.workload.is_part() && cell.workload.is_part();
                             },
                         .size_flags = "--spec-context or -n",
                         .names = {{.name = k_greedy_case, .helpers = {"*"}}}},
          .explain = assess_drafting,
          .present = present_drafting,
          .read_log = log_report};
}

}  // namespace bracket
