#include "checks/spec/cells.hpp"

#include <cmath>

#include "stats/statistics.hpp"

namespace bracket {
namespace {

using TaskKey = std::pair<int, std::string>;
using PromptKey = std::tuple<TaskKey, int, int>;

TaskKey task_of(const Workload& workload) {
  return {workload.prompt, workload.task};
}

PromptKey prompt_of(const Sample& sample) {
  return {task_of(sample.workload), sample.bracket, sample.repetition};
}

bool gains_from_loop(const Sample& sample) {
  return sample.drafting && sample.drafting->loops && sample.drafts().drafted > 0;
}

double log_tokens_per_step(const Sample& sample) {
  return std::log((sample.predicted_n - 1.0) / sample.steps());
}

std::map<Metric, double> log_rates_of(const Sample& sample, double ease) {
  const double decode = 1000 * (sample.predicted_n - 1.0) / sample.predicted_ms * std::exp(-ease);
  // Replies differ in length, so a request is timed as if it had run to its limit.
  const double request_s = sample.prompt_ms / 1000 + (sample.workload.generated - 1) / decode;
  return {{Metric::prefill, std::log(1000 * sample.prompt_n / sample.prompt_ms)},
          {Metric::decode, std::log(decode)},
          {Metric::request, -std::log(request_s)}};
}

struct Scatter {
  double squares = 0;
  double freedom = 0;

  void add(const std::vector<double>& values) {
    const double centre = mean(values);
    for (const double value : values) squares += (value - centre) * (value - centre);
    freedom += std::max(static_cast<double>(values.size()) - 1, 0.0);
  }
  double variance() const { return freedom > 0 ? squares / freedom : 0; }
};

}  // namespace

bool mostly_loops(const Run& run, const std::string& side, const std::string& model) {
  Tally loops;
  for (const auto& sample : run.samples) {
    const Launch& launch = run.launch(sample.launch);
    if (!sample.drafting || sample.validity != Validity::valid || launch.model != model ||
        launch.side != side)
      continue;
    ++loops.tries;
    loops.hits += gains_from_loop(sample) ? 1 : 0;
  }
  return loops.hits > 0 && 2 * loops.hits >= loops.tries;
}

// An old arm is shared by two brackets, whose prompts differ. So how easily the baseline drafted each prompt
// is taken out of every side's rate for that prompt. What the text does to one side more than to the other
// stays in, scatters the arms, and so widens the interval.
TaskReadings::TaskReadings(const Run& run, const std::string& model, const SamplesByLaunch& samples) {
  std::map<std::string, bool> keeps_loops;
  for (const auto& side : run.plan().sides) keeps_loops[side.label] = mostly_loops(run, side.label, model);
  const auto is_old = [&](const Sample& it) {
    return run.launch(it.launch).side == run.plan().baseline().label;
  };
  std::vector<const Sample*> usable;
  std::map<PromptKey, std::vector<double>> ease_of_prompt;
  std::map<TaskKey, std::vector<double>> ease_of_task;
  for (const Launch* arm : launches_of(run, model, Purpose::arm)) {
    for (const Sample* sample : samples[static_cast<std::size_t>(arm->id)]) {
      if (!sample->workload.is_task() || (gains_from_loop(*sample) && !keeps_loops[arm->side])) continue;
      usable.push_back(sample);
      if (!is_old(*sample)) continue;
      ease_of_prompt[prompt_of(*sample)].push_back(log_tokens_per_step(*sample));
      ease_of_task[task_of(sample->workload)].push_back(log_tokens_per_step(*sample));
    }
  }
  std::map<TaskKey, std::map<Metric, std::vector<double>>> old_rates;
  for (const Sample* sample : usable) {
    const auto& paired = ease_of_prompt[prompt_of(*sample)];
    if (paired.empty()) continue;
    const double ease = (is_old(*sample) ? log_tokens_per_step(*sample) : mean(paired)) -
                        mean(ease_of_task[task_of(sample->workload)]);
    const Value& value = m_values[sample->launch].emplace_back(Value{sample, log_rates_of(*sample, ease)});
    if (!is_old(*sample)) {
      m_yields[run.launch(sample->launch).side][task_of(sample->workload)].push_back(
          log_tokens_per_step(*sample) - mean(paired));
      continue;
    }
    for (const auto& [metric, rate] : value.log_rates)
      old_rates[task_of(sample->workload)][metric].push_back(rate);
  }
  for (const auto& [task, rates] : old_rates) {
    for (const auto& [metric, values] : rates) m_typical[task][metric] = mean(values);
  }
}

double TaskReadings::typical(const Workload& workload, Metric metric) const {
  std::vector<double> levels;
  for (const auto& [task, rates] : m_typical) {
    if (task.first == workload.prompt && (workload.is_total() || task.second == workload.task))
      levels.push_back(rates.at(metric));
  }
  return mean(levels);
}

// Counts of tokens are exact, so this is known far sooner than the arms' scatter would show it.
double TaskReadings::text_variance(const std::string& side, const Workload& workload) const {
  if (!m_yields.contains(side)) return 0;
  Scatter pooled;
  Scatter own;
  std::vector<double> means;
  for (const auto& [task, yields] : m_yields.at(side)) {
    if (task.first != workload.prompt) continue;
    pooled.add(yields);
    if (task.second == workload.task) own.add(yields);
    means.push_back(mean(yields));
  }
  // With one prompt a task, all that can be seen is how the tasks differ, which overstates it.
  if (pooled.freedom == 0) pooled.add(means);
  return workload.is_total() ? pooled.variance() / std::max(static_cast<double>(means.size()), 1.0)
                             : std::max(pooled.variance(), own.variance());
}

// Each task counts by how far it lies from its usual rate, so that a missing one does not move a total.
std::vector<Reading> TaskReadings::of(int launch, const Workload& workload, Metric metric) const {
  if (!m_values.contains(launch)) return {};
  std::map<int, std::vector<double>> offsets;
  for (const Value& value : m_values.at(launch)) {
    const Workload& own = value.sample->workload;
    if (workload.covers(own))
      offsets[value.sample->repetition].push_back(value.log_rates.at(metric) -
                                                  m_typical.at(task_of(own)).at(metric));
  }
  std::vector<Reading> readings;
  readings.reserve(offsets.size());
  for (const auto& [repetition, values] : offsets)
    readings.push_back({repetition, typical(workload, metric) + mean(values)});
  return readings;
}

}  // namespace bracket
