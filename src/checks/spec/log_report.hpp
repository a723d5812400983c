#pragma once

#include <string>

#include "checks/spec/timing_log.hpp"
#include "model/report.hpp"

namespace bracket {

// Sums over the requests of a plain server log.
struct LogTotals {
  std::int64_t requests = 0;
  std::int64_t garbled = 0;
  double prompt_tokens = 0;
  double prompt_ms = 0;
  double decoded_tokens = 0;
  double decode_ms = 0;
  DraftTotals drafting;  // of the requests that drafted
  bool drafts_from_checkpoints = false;

  void add(const LoggedRequest& request);
};

// It needs at least one request.
Report log_report(const LogTotals& totals, const std::string& name);

}  // namespace bracket
