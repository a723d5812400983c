#pragma once

#include <optional>
#include <vector>

#include "base/names.hpp"
#include "stats/evidence.hpp"

namespace bracket {

BRACKET_NAMED_ENUM(CellVerdict, faster, no_loss, slower, inconclusive);

struct Rules {
  double margin_pct = 2;
  int gated_cells = 1;          // they share the run's 1% chance of a false alarm
  bool looks_again = true;      // the run stops when it likes what it sees, which must be paid for
  double assumed_noise = 0.05;  // one bracket cannot show its arms' noise, so it is taken to be at least this
  bool trusts_agreement = false;  // no second bracket can be had, so three arms that agree must do
};

// In log rate.
struct Decision {
  CellVerdict verdict = CellVerdict::inconclusive;
  bool settled = false;    // more brackets would not be worth their time
  int leans = 0;           // -1 or 1: beyond the margin by the printed interval, but not proven
  double half_width = 0;   // of the printed interval
  double alarm_width = 0;  // how far noise alone could carry the delta, at the run-wide level
  double detectable = 0;   // the smallest change that would have been called
  double arm_noise = 0;    // a standard deviation, as far as it has shown
  std::optional<double> brackets_needed;  // in all, for an inconclusive cell
};

// `peers` are the model's other gated cells, over the same brackets. `cell` has at least one bracket.
Decision decide(const Evidence& cell, const std::vector<const Evidence*>& peers, const Rules& rules);

}  // namespace bracket
