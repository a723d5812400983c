#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "model/workload.hpp"
#include "util/names.hpp"

// The records of the load check. docs/load.md explains each outcome.

namespace bracket {

enum class LoadOutcome {
  completed,
  // Answered, but not as it was asked:
  cached,
  truncated,
  cut_short,
  // Failed:
  refused,
  http_503,
  http_429,
  http_4xx,
  http_5xx,
  context_full,
  stream_error,
  cut,
  malformed,
  timeout,
  unfinished,
  generator
};
constexpr auto names(LoadOutcome /*tag*/) {
  return name_list("completed", "cached", "truncated", "cut_short", "refused", "http_503", "http_429",
                   "http_4xx", "http_5xx", "context_full", "stream_error", "cut", "malformed", "timeout",
                   "unfinished", "generator");
}
constexpr bool is_failure(LoadOutcome outcome) {
  return outcome >= LoadOutcome::refused;
}

// All that is kept of one request. It has a fixed size, since a run may send millions.
struct LoadRequest {
  int launch = 0;
  LoadOutcome outcome = LoadOutcome::completed;
  double due_s = 0;  // since its pass began
  // Since it was due:
  double sent_ms = 0;
  std::optional<double> first_token_ms;
  std::optional<double> last_token_ms;  // none when the tokens cannot be timed
  double total_ms = 0;
  std::optional<double> stall_ms;  // none when all the text came at once
  // By the server:
  std::optional<double> prompt_ms;
  std::optional<int> prompt_tokens;
  std::optional<int> cached_tokens;
  std::optional<int> tokens;
};

struct LoadPassEnd {
  int launch = 0;
  double sending_s = 0;         // the time that an open loop's requests were spread over
  std::string ended_early;      // why, if it did
  double busy_share = 0;        // of one core, by the generator
  double longest_pause_ms = 0;  // in which the generator did not get to run
  double stall_error_ms = 0;
  bool lacked_streams = false;
  bool drafted = false;
  std::map<std::string, std::string> examples;  // the first message of each outcome
  double cost_s = 0;
};

// One level, once, on one arm. Its requests and its end follow it as records of their own.
struct LoadPass {
  int launch = 0;
  Workload workload;
  int repetition = 0;
  double at_s = 0;
  bool is_exact = false;  // the server's tokenizer sized the prompts, and the replies were forced to a length
  std::deque<LoadRequest> requests;  // in the order that they ended
  std::optional<LoadPassEnd> end;
};

}  // namespace bracket
