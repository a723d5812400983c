#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "checks/load/records.hpp"

// From requests under load to figures. docs/load.md defines each.

namespace bracket {

// A request that is opened this long after it was due is late.
constexpr double k_late_ms = 10;

// Each is absent when no value of the sample would lie beyond it.
struct Percentiles {
  std::optional<double> p50;
  std::optional<double> p90;
  std::optional<double> p99;
};

Percentiles percentiles_of(std::vector<double> values);

// One level on one side, over all its passes. What the server does not tell is absent.
struct LoadResult {
  std::string model;
  std::string side;
  Workload workload;
  double seconds = 0;
  double sending_s = 0;       // in an open loop
  double stream_seconds = 0;  // the sum of all latencies
  int completed = 0;
  int failed = 0;
  int excluded = 0;  // answered, but cached, truncated or cut short
  std::map<LoadOutcome, int> problems;
  std::optional<double> requests_per_s;
  std::optional<double> tokens_per_s;
  std::optional<double> prompt_tokens_per_s;  // those that were evaluated
  std::optional<double> mean_prompt_tokens;
  std::optional<double> mean_cached_tokens;
  std::optional<double> mean_tokens;
  Percentiles ttft_ms;
  Percentiles tpot_ms;
  Percentiles stall_ms;
  double stall_error_ms = 0;  // the most that a stall may be off by
  Percentiles latency_ms;
  Percentiles queue_ms;
  Percentiles prefill_ms;
  std::optional<double> goodput_per_s;
  std::optional<double> goodput_pct;  // of all requests, the failed ones too
  int late = 0;
  double most_late_ms = 0;
  std::optional<bool> keeps_up;  // in an open loop: no queue builds up

  int sent() const { return completed + failed + excluded; }
  bool fails_often() const { return 20 * failed > sent(); }
  // Such replies cost the server less than was asked of it, so beyond a few they would bend every rate.
  bool is_spoilt() const { return 20 * excluded > sent(); }
};

// The passes are of one workload, and there is at least one.
LoadResult sum_up_load(const std::vector<const LoadPass*>& passes, const GoodputLimits& limits);

// Where more load stops helping one side, at one set of lengths.
struct Saturation {
  std::string model;
  std::string side;
  std::string lengths;
  std::optional<LoadLevel> level;  // none when it was not reached, or cannot be told
  std::string reason;
};

// From the lowest level up; there are at least two.
Saturation find_saturation(const std::vector<const LoadResult*>& levels);

}  // namespace bracket
