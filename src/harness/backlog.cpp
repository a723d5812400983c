#include "harness/backlog.hpp"

namespace bracket {

const Backlog& backlog_of(const Run& run, const std::string& side, const std::string& model,
                          const std::string& check) {
  static const Backlog k_none;
  const Backlog* last = &k_none;
  for (const Backlog* it : records_of<Backlog>(run, side, model)) last = it->check == check ? it : last;
  return *last;
}

std::vector<const Backlog*> backlogs_of(const Run& run, const std::string& side, const std::string& model) {
  const auto latest = mapped(grouped(records_of<Backlog>(run, side, model), &Backlog::check),
                             [](const auto& group) { return group.back(); });
  return filtered(latest, [](const Backlog* it) { return !it->costs_s.empty() || !it->missed.empty(); });
}

bool baseline_has_put_off(const Run& run, const std::string& model, const std::string& check,
                          const std::string& name) {
  return backlog_of(run, run.plan().baseline().label, model, check).costs_s.contains(name);
}

std::optional<double> catching_up_s(const Run& run, const Backlog& backlog) {
  std::optional<double> seconds;
  for (const auto& [name, cost_s] : backlog.costs_s) {
    if (!baseline_has_put_off(run, run.launch(backlog.launch).model, backlog.check, name))
      seconds = seconds.value_or(0) + cost_s;
  }
  return seconds;
}

double catching_up_s(const Run& run, const std::string& side, const std::string& model) {
  double seconds = 0;
  for (const Backlog* it : backlogs_of(run, side, model)) seconds += catching_up_s(run, *it).value_or(0);
  return seconds;
}

bool has_core(const Run& run, const std::string& side, const std::string& model) {
  const CheckPlan& checks = run.plan().checks(model);
  return !checks.loads_model() ||
         (has_served(run, side, model) &&
          (!checks.needs.cases || first_record<CoreDone>(run, side, model) != nullptr));
}

}  // namespace bracket
