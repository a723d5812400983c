#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/report.hpp"
#include "model/run.hpp"
#include "stats/evidence.hpp"

// From natural replies to the readings of the spec check's cells. docs/drafting.md explains the method.
namespace bracket {

// A model's valid samples, by launch.
using SamplesByLaunch = std::vector<std::vector<const Sample*>>;

// Whether at least half of the side's replies were drafted and loop. Looping replies then count, for want of
// others.
bool mostly_loops(const Run& run, const std::string& side, const std::string& model);

class TaskReadings {
 public:
  TaskReadings(const Run& run, const std::string& model, const SamplesByLaunch& samples);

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
  std::map<std::string, std::map<std::pair<int, std::string>, std::vector<double>>> m_yields;
  std::map<int, std::vector<Value>> m_values;  // by launch
  std::map<std::pair<int, std::string>, std::map<Metric, double>>
      m_typical;  // the baseline's, by context and task
};

}  // namespace bracket
