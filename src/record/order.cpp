#include "record/order.hpp"

#include <fmt/core.h>

namespace bracket {

bool has_brackets(const Plan& plan, const Schedule& schedule) {
  return !schedule.batches.empty() || (!has_tools_pass(plan) && plan.checks(schedule.model).has_cases());
}

std::vector<std::vector<std::string>> turn_order(const Plan& plan, const Bracket& bracket) {
  const std::string& baseline = plan.baseline().label;
  const bool is_tools_pass = bracket.number == k_tools_pass;
  std::vector<std::vector<std::string>> turns;
  if (is_tools_pass || ((bracket.number == 1 || bracket.follows_gap) && !plan.interleave))
    turns.push_back({baseline});
  for (const auto& candidate : bracket.candidates) {
    if (plan.interleave && !is_tools_pass) {
      // Whichever loads first gets the pick of the memory, so they take turns.
      turns.push_back(bracket.number % 2 == 1 ? std::vector{baseline, candidate}
                                              : std::vector{candidate, baseline});
      continue;
    }
    turns.push_back({candidate});
    if (!is_tools_pass) turns.push_back({baseline});
  }
  return turns;
}

std::vector<Workload> cell_workloads(const Schedule& schedule) {
  std::vector<Workload> workloads;
  for (const auto& batch : schedule.batches) {
    if (batch.workload.is_task()) std::erase(workloads, batch.workload.total());
    workloads.push_back(batch.workload);
    if (batch.workload.is_task()) workloads.push_back(batch.workload.total());
  }
  return workloads;
}

std::string bracket_name(const Plan& plan, int number) {
  if (number == k_tools_pass) return "cases";
  return fmt::format("{} {}", plan.interleave ? "round" : plan.compares() ? "bracket" : "arm", number);
}

}  // namespace bracket
