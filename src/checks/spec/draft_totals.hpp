#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/sample.hpp"

namespace bracket {

// Sums over natural replies.
struct DraftTotals {
  std::int64_t requests = 0;
  std::int64_t drafting = 0;  // of the requests
  std::int64_t looping = 0;
  std::int64_t logged = 0;
  std::int64_t drafted = 0;  // by the replies, or else by the log
  std::int64_t accepted = 0;
  std::int64_t reply_drafted = 0;
  std::int64_t reply_accepted = 0;
  std::int64_t log_drafted = 0;
  std::int64_t log_accepted = 0;
  double tokens = 0;  // after each reply's first
  double steps = 0;
  double decode_ms = 0;
  double longest_gap_ms = 0;
  int depth = 0;  // the deepest that drafts are known to have gone
  std::vector<double> accepted_by_position;
  double steps_with_positions = 0;

  // The sample must have `drafting`.
  void add(const Sample& sample);

  // A sum over only some of the requests would read as a disagreement.
  bool is_logged() const { return requests > 0 && logged == requests; }
  std::optional<double> acceptance_pct() const;
  double tokens_per_step() const { return tokens / steps; }
  double drafts_per_step() const { return static_cast<double>(drafted) / steps; }
  double steps_per_s() const { return 1000 * steps / decode_ms; }
  std::vector<double> by_position_pct() const;
};

}  // namespace bracket
