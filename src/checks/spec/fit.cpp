#include "base/units.hpp"
#include "checks/spec/spec.hpp"
#include "harness/budget.hpp"
#include "llama/command_line/drafting.hpp"

namespace bracket {
namespace {

constexpr int k_shortest_long_context = 2048;
constexpr int k_shortest_reply = 64;

bool is_wanted(const Run& run, const std::string& model) {
  const Plan& plan = run.plan();
  // A side may not have had its preflight yet.
  return plan.checks(model).given ||
         std::ranges::any_of(plan.sides_for(plan.model(model)), [&](const Side& it) {
           const ServerInfo* info = find_server_info(run, it.label, model);
           return info != nullptr ? info->asks_for_drafts || info->drafts
                                  : first_failure(run, it.label, model) == nullptr &&
                                        draft_request(it.command, run.manifest.start_state.variables).is_made;
         });
}

std::vector<Batch> batches_of(const SpecSettings& spec) {
  std::vector<Batch> batches;
  for (const int context : spec.contexts) {
    for (const auto& task : context == 0 ? spec.tasks : spec.long_tasks)
      batches.push_back({task_workload({context, spec.reply_tokens, task}), spec.repetitions});
  }
  return batches;
}

bool shrink_context(SpecSettings& spec) {
  if (spec.contexts_given || spec.contexts.back() == 0) return false;
  spec.contexts.back() /= 2;
  if (spec.contexts.back() < k_shortest_long_context) spec.contexts.pop_back();
  return true;
}

}  // namespace

void fit_tasks(Fitting& fitting) {
  const std::string& model = fitting.first.model;
  if (!is_wanted(fitting.run, model)) return;
  Schedule& schedule = fitting.schedule;
  const CheckPlan& plan = fitting.run.plan().checks(model);
  const auto& asked = plan.settings.get<SpecSettings>();
  SpecSettings spec = asked;
  const auto is_too_long = [&](int size) { return size + spec.reply_tokens >= fitting.least_context; };
  const auto is_too_slow = [&] {
    return !fits_budget(fitting, batches_of(spec), fitting.brackets, plan.includes("speed") ? 0.5 : 1);
  };
  while ((is_too_long(spec.contexts.back()) || is_too_slow()) && shrink_context(spec)) {
  }
  while (is_too_slow() && !spec.reply_given && spec.reply_tokens > k_shortest_reply) spec.reply_tokens /= 2;
  if (spec.contexts != asked.contexts || spec.reply_tokens != asked.reply_tokens) {
    schedule.notes.push_back(fmt::format(
        "to fit the context and the budget, the spec check has {}, and replies of up to {} tokens",
        spec.contexts.back() == 0 ? "no long context"
                                  : "a long context of " + format_tokens(spec.contexts.back()),
        spec.reply_tokens));
  }
  for (const int size : spec.contexts) {
    if (is_too_long(size)) schedule.too_long.push_back(task_workload({size, spec.reply_tokens, k_all_tasks}));
  }
  std::erase_if(spec.contexts, is_too_long);
  const auto batches = batches_of(spec);
  schedule.batches.insert(schedule.batches.begin(), batches.begin(), batches.end());
}

}  // namespace bracket
