#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "checks/load/options.hpp"
#include "data/run.hpp"

namespace bracket {

// How hard one level presses: with so many streams, or at a rate.
struct LoadLevel {
  int concurrency = 0;
  double rate = 0;
  int most_prompt = 0;  // lengths are drawn from the workload's own up to these
  int most_generated = 0;
  bool replays = false;

  bool is_open() const { return concurrency == 0; }
  std::string name() const {
    return is_open() ? fmt::format("{:g}/s", rate) : fmt::format("c{}", concurrency);
  }
};

struct LoadWorkload {
  int prompt = 0;
  int generated = 0;
  int shared_prefix = 0;
  LoadLevel level;

  std::string lengths() const {
    return level.replays ? "replay"
                         : lengths_name(TokenRange{prompt, level.most_prompt}.text(),
                                        TokenRange{generated, level.most_generated}.text(), shared_prefix);
  }
};

// Named "c4 pp512+tg128", or "2/s replay".
inline Workload load_workload(const LoadWorkload& sizes) {
  return {.check = k_load,
          .name = sizes.level.name() + " " + sizes.lengths(),
          .context_needed = sizes.shared_prefix + sizes.level.most_prompt + sizes.level.most_generated,
          .sizes = sizes};
}

inline const LoadWorkload& load_of(const Workload& workload) {
  return workload.as<LoadWorkload>();
}

// docs/load.md explains each.
BRACKET_NAMED_ENUM(LoadOutcome, completed,
                   // Answered, but not as it was asked:
                   cached, truncated, cut_short,
                   // Failed:
                   refused, http_503, http_429, http_4xx, http_5xx, context_full, stream_error, cut,
                   malformed, timeout, unfinished, generator

);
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

// Takes back the pass that is under way, since the generator itself was stopped in it.
struct LoadPassVoid {
  int launch = 0;
};

// These join the pass that is under way.
bool add_record(Run& run, LoadRequest request);
bool add_record(Run& run, LoadPassEnd end);
bool add_record(Run& run, LoadPassVoid record);

}  // namespace bracket
