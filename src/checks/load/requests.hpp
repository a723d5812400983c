#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "checks/load/records.hpp"
#include "checks/load/replay.hpp"
#include "harness/arm_streams.hpp"
#include "harness/context.hpp"

namespace bracket {

// What was asked for, to hold the reply against.
struct Expected {
  int least_prompt = 0;  // any shorter, and the server has truncated it
  // None when the cache is wanted; negative counts back from the prompt's end.
  std::optional<int> most_cached;
  int least_generated = 0;
};

struct NextRequest {
  StreamRequest request;
  Expected expected;
};

// Endless distinct requests from a few that were sized ahead. Each gets a number of its own at its start, so
// that making one costs the server nothing, and us no memory.
class RequestSource {
 public:
  // Prompts of the workload's lengths. Throws RunError.
  RequestSource(const CheckContext& context, Arm& arm, const Workload& workload);
  // The user's own requests.
  RequestSource(const CheckContext& context, Arm& arm, const Replay& replay);

  // Lengths and sampler seeds follow from `draws` alone, so that every arm gets the same work.
  void rewind(std::uint64_t draws);
  NextRequest next(std::optional<int> most_tokens = {});

  bool is_exact() const { return m_is_exact; }

 private:
  // A body, cut where the number goes, and without its closing brace.
  struct Pattern {
    std::string path;
    std::string head;
    std::string tail;
    int digits = 0;
    std::optional<int> own_limit;
    Expected expected;
    std::uint64_t uses = 0;
  };

  static Pattern cut_at_mark(std::string path, const std::string& body, int digits);

  std::vector<Pattern> m_patterns;
  TokenRange m_generated;
  bool m_is_exact = false;
  bool m_is_replay = false;
  bool m_sends_seed = false;
  Random m_draws{0};
  std::vector<std::size_t> m_deck;
  std::size_t m_dealt = 0;
};

struct JudgedRequest {
  LoadRequest request;
  std::string problem;
};

// `late_s` is how long after it was due the stream was opened.
JudgedRequest judge_load(const StreamEnd& end, const Expected& expected, double due_s, double late_s);

}  // namespace bracket
