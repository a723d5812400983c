#include <cmath>

#include "checks/spec/spec.hpp"
#include "harness/timed_sample.hpp"

namespace bracket {
namespace {

// How far one reply's rate may lie off through its text alone, until brackets have shown it.
constexpr double k_assumed_text_noise = 0.15;

using TaskKey = std::pair<int, std::string>;
using PromptKey = std::tuple<TaskKey, int, int>;

TaskKey task_of(const Workload& workload) {
  return {workload.as<TaskWorkload>().prompt, workload.as<TaskWorkload>().task};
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
  const double request_s =
      sample.prompt_ms / 1000 + (sample.workload.as<TaskWorkload>().generated - 1) / decode;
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

// From natural replies to readings. docs/drafting.md explains the method.
class TaskReadings {
 public:
  TaskReadings(const Run& run, const std::string& model);

  // For one task, or for a total.
  std::vector<Reading> of(int launch, const Workload& workload, Metric metric) const;
  // How much one such reading of the side varies against the baseline's through the text alone.
  double text_variance(const std::string& side, const Workload& workload) const;

 private:
  struct Value {
    const Sample* sample;
    std::map<Metric, double> log_rates;
  };

  double typical(const Workload& workload, Metric metric) const;

  // By side and task, the log ratio of tokens a step to the baseline's, for each prompt.
  std::map<std::string, std::map<TaskKey, std::vector<double>>> m_yields;
  std::map<int, std::vector<Value>> m_values;             // by launch
  std::map<TaskKey, std::map<Metric, double>> m_typical;  // the baseline's, by context and task
};

// An old arm is shared by two brackets, whose prompts differ. So how easily the baseline drafted each prompt
// is taken out of every side's rate for that prompt. What the text does to one side more than to the other
// stays in, scatters the arms, and so widens the interval.
TaskReadings::TaskReadings(const Run& run, const std::string& model) {
  const SamplesByLaunch samples = usable_samples(run, model);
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
      if (sample->workload.check != k_spec || (gains_from_loop(*sample) && !keeps_loops[arm->side])) continue;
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
    if (task.first == task_of(workload).first && (workload.is_total() || task == task_of(workload)))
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
    if (task.first != task_of(workload).first) continue;
    pooled.add(yields);
    if (task == task_of(workload)) own.add(yields);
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
  return mapped(offsets, [&](const auto& it) {
    return Reading{it.first, typical(workload, metric) + mean(it.second)};
  });
}

}  // namespace

bool mostly_loops(const Run& run, const std::string& side, const std::string& model) {
  Tally loops;
  for (const Sample* sample : records_of<Sample>(run, side, model)) {
    if (!sample->drafting || sample->validity != Validity::valid) continue;
    ++loops.tries;
    loops.hits += gains_from_loop(*sample) ? 1 : 0;
  }
  return loops.hits > 0 && 2 * loops.hits >= loops.tries;
}

std::vector<CellSource> task_cells(const Run& run, const std::string& model, const Strings& sides) {
  const auto readings = std::make_shared<TaskReadings>(run, model);
  const auto workloads = tasks_and_totals(run, model);
  const bool old_loops = mostly_loops(run, run.plan().baseline().label, model);
  std::vector<CellSource> sources;
  for (const auto& side : sides) {
    const bool never_drafts = find_server_info(run, side, model)->asks_for_drafts &&
                              !drafts(run, side, model) &&
                              draft_request_of(run, side, model).ngram_types.empty();
    const bool is_unfair = old_loops && !mostly_loops(run, side, model);
    for (const auto& workload : workloads) {
      const auto tasks = static_cast<int>(std::ranges::count_if(
          workloads, [&](const Workload& it) { return it.is_part() && it.total == workload.total; }));
      const bool is_total = workload.is_total();
      for (const Metric metric : is_total ? std::vector{Metric::prefill, Metric::decode, Metric::request}
                                          : std::vector{Metric::decode}) {
        Cell cell = sample_cell(run, side, workload, metric, is_total && metric == Metric::decode);
        cell.in_history = is_total && metric == Metric::decode;
        cell.caption =
            fmt::format(", natural replies of up to {} tokens", workload.as<TaskWorkload>().generated);
        if (never_drafts) cell.unranked_because = "it asks for speculation, and drafted nothing";
        if (is_unfair) cell.unfair_because = "against looping text, which drafts too well";
        sources.push_back(
            {.cell = std::move(cell),
             .readings = [=](int launch) { return readings->of(launch, workload, metric); },
             .text_variance = metric == Metric::prefill ? 0 : readings->text_variance(side, workload),
             .least_noise = k_assumed_text_noise / std::sqrt(is_total ? tasks : 1),
             .sharing = is_total ? 1 : tasks});
      }
    }
  }
  return sources;
}

}  // namespace bracket
