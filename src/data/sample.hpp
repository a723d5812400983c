#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/run.hpp"
#include "llama/client/reply.hpp"

namespace bracket {

// So many failed requests of one workload are no bad luck.
constexpr int k_telling_failures = 3;

BRACKET_NAMED_ENUM(Validity, valid, cached, truncated, cut_short, depth_missed, unusable, incomplete, failed,
                   remembered);

struct DraftCounts {
  int drafted = 0;
  int accepted = 0;

  bool operator==(const DraftCounts&) const = default;
};

// How a natural reply was drafted.
struct Drafting {
  std::string text;  // the reply, with its reasoning
  bool loops = false;
  bool forced = false;                // the user's own settings keep it from ending
  std::optional<DraftCounts> logged;  // none when the log does not say, for the reason below
  std::string log_problem;
  std::vector<double> by_position;  // the share of steps that accepted a draft this far
  double longest_gap_ms = 0;
};

// One timed request.
struct Sample {
  int launch = 0;
  int bracket = 0;
  Workload workload;
  int repetition = 0;
  std::string prompt_id;
  std::uint64_t log_offset = 0;
  Validity validity = Validity::valid;
  std::string detail;
  double at_s = 0;
  double cost_s = 0;  // with sizing the prompt and filling the depth
  int sent_tokens = 0;
  // By the server:
  int prompt_tokens = 0;
  int prompt_n = 0;
  double prompt_ms = 0;
  int predicted_n = 0;
  double predicted_ms = 0;
  int drafted = 0;
  int accepted = 0;
  // By our clock, since the request began:
  std::optional<double> first_token_ms;
  double last_token_ms = 0;
  double total_ms = 0;
  std::optional<Drafting> drafting;
  // 1 or 0 for the codes planted at the start, the middle and the end, if any were.
  std::vector<int> recalled;
  std::vector<PrefillStep> progress;  // of a long prompt, where the server tells

  // From the reply, or else from the log.
  DraftCounts drafts() const {
    return drafted == 0 && drafting && drafting->logged ? *drafting->logged : DraftCounts{drafted, accepted};
  }
  // After the first token, each step of the main model yields one token and the drafts that it accepts.
  int steps() const { return std::max(predicted_n - 1 - drafts().accepted, 1); }
};

}  // namespace bracket
