#include "checks/spec/fit.hpp"

#include <fmt/core.h>

#include "check/costs.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

constexpr int k_shortest_long_context = 2048;
constexpr int k_shortest_reply = 64;

bool is_wanted(const Run& run, const std::string& model) {
  const CheckPlan& checks = run.plan().checks(model);
  const auto& services = run.manifest.servers;
  return checks.includes(Check::spec) &&
         (checks.given || std::ranges::any_of(services, [&](const ServerInfo& it) {
            return it.model == model && (it.asks_for_drafts || it.drafts);
          }));
}

std::vector<Batch> batches_of(const SpecSettings& spec) {
  std::vector<Batch> batches;
  for (const int context : spec.contexts) {
    for (const auto& task : context == 0 ? spec.tasks : spec.long_tasks)
      batches.push_back({{context, spec.reply_tokens, 0, task}, spec.repetitions});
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

Schedule fit_tasks(const Run& run, Bracket first, int context, int brackets, double budget_s) {
  Schedule schedule;
  if (!is_wanted(run, first.model)) return schedule;
  const SpecSettings& asked = run.plan().checks(first.model).spec;
  SpecSettings spec = asked;
  const auto is_too_long = [&](int size) { return size + spec.reply_tokens >= context; };
  const auto is_too_slow = [&] {
    first.batches = batches_of(spec);
    first.number = 2;
    return (brackets + 0.5) * bracket_cost_s(run, first) > budget_s;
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
    if (is_too_long(size)) schedule.too_long.push_back({size, spec.reply_tokens, 0, k_all_tasks});
  }
  std::erase_if(spec.contexts, is_too_long);
  schedule.batches = batches_of(spec);
  return schedule;
}

}  // namespace bracket
