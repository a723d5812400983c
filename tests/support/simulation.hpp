#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/run.hpp"

// Drives the product's scheduler and analysis with made-up rates in place of servers.
namespace bracket::test {

// A request that the simulated servers must answer. Cells count prefill, decode, prefill, ... by workload.
struct SimulatedRequest {
  int arm = 0;  // among the arms, from 0
  bool is_new = false;
  int workload = 0;
  int repetition = 0;
  double through_arm = 0;  // from 0 to 1
  std::string side;
  std::string model;
  int bracket = 0;
  int resumes = 0;
  bool is_interleaved = false;
};

struct LogRates {
  double prefill = 0;
  double decode = 0;
  double tokens_per_step = 1;  // for a task; it is part of `decode`
};

struct Simulation {
  Plan plan;
  std::function<LogRates(const SimulatedRequest&)> rates;  // against 1000 tokens/s for prefill, 50 for decode
  int most_brackets = 1'000'000;
  double launch_s = 5;
  int context = 0;
  std::vector<int> kills;               // it is killed, and resumed, after each of these numbers of records
  std::optional<double> cold_launch_s;  // the run's first
  std::optional<int> new_context;
  Conditions conditions;  // of every launch
};

// Two sides, one model, and `workloads` prompt sizes of 1k, 2k, ..., with three requests each.
Plan simple_plan(int workloads);

// The same as a user gets it with no flag but --checks speed.
Plan default_plan();

// The same with the spec check alone, on this many tasks.
Plan task_plan(int tasks);

Run simulate(const Simulation& simulation);

// For a test to change what was recorded.
template <class Record>
std::deque<Record>& edit_records(Run& run) {
  run.indexes.clear();
  return run.lists.edit<std::deque<Record>>();
}

}  // namespace bracket::test
