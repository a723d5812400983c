#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/workload.hpp"
#include "stats/decision.hpp"

namespace bracket {

BRACKET_NAMED_ENUM(Metric, prefill, decode, ttft, request, throughput, latency, tpot, latency_p90,
                   conversation);

enum class Unit {
  tokens_per_s,
  requests_per_s,
  ms,
  s,
  percent,
  mib,
  tokens,
  requests,
  count,
  texts_per_s,
  ratio
};

inline const Strings& names(Unit /*tag*/) {
  static const auto k_names =
      split("tokens/s requests/s ms s % MiB tokens requests count texts/s ratio", ' ');
  return k_names;
}

// In log rate, so that higher is better in every cell.
struct Gain {
  double estimate = 0;
  double half_width = 0;
  double alarm_width = 0;
  double error = 0;  // a standard error, from this run alone
};

// One metric of one workload on one side, and against the baseline where there is one.
struct Cell {
  std::string model;
  std::string side;
  Workload workload;
  Metric metric = Metric::prefill;
  Unit unit = Unit::tokens_per_s;
  bool higher_is_better = true;
  bool gated = false;  // a pass needs it decided
  // It is by our clock, and shows a wait that the server's own timings leave out. Then it is as good as
  // gated.
  bool shows_hidden_time = false;
  bool in_history = false;
  std::string caption;           // follows the model's name over its check's table
  std::string unranked_because;  // why it keeps its side out of a ranking, if it does
  std::string unfair_because;    // why `slower` would prove nothing, if so
  std::optional<double> old_value;
  std::optional<double> new_value;
  std::optional<double> delta_pct;
  std::optional<std::vector<double>> interval_pct;  // low, high
  std::optional<double> drift_pct;
  std::optional<bool> within_drift;
  std::optional<CellVerdict> verdict;  // none when only one side was run
  bool settled = false;
  int brackets = 0;
  std::vector<double> old_arms;
  std::vector<double> new_arms;
  std::map<int, double> set_aside;  // by launch, how far off each lay, in percent
  Stalls stalls;
  bool unsteady = false;
  int leans = 0;  // -1 or 1 when the interval shows a change that the stricter run-wide level does not
  std::optional<double> detectable_pct;
  std::optional<double> brackets_needed;
  std::optional<double> noise_ratio;  // request noise over launch noise
  double arm_noise = 0;               // standard deviations, in log rate
  double request_noise = 0;
  std::optional<Gain> gain;
  bool is_interleaved = false;
  bool was_left = false;  // the run went over to interleaving without it
  bool is_rough = false;  // it need only rule out a large loss, as one that took a long prompt's place then

  bool must_be_decided() const { return gated || shows_hidden_time; }
  // One part of a total does not hold up a pass, but when it is `slower` that is a regression.
  bool can_regress() const { return must_be_decided() || (workload.is_part() && verdict); }
  // Then its ends lie over four times apart, and are not worth printing.
  bool is_too_vague() const { return gain && gain->half_width > 0.7; }
  // "a loss of up to 3.1% in decode at pp512+tg16 is not ruled out", or why there is no such figure.
  std::string doubt() const;
  // The worse end of the interval.
  double worst_loss_pct() const;
  // "10.2% slower", or for a time "longer".
  std::string loss_text() const;
  // "-1.2% to +0.8%".
  std::string interval_text() const;
  std::string name() const { return name_of(metric) + " at " + workload.name; }
  bool is_measured() const { return new_value && (old_value || !verdict); }
};

}  // namespace bracket
