#pragma once

#include <optional>
#include <string>

#include "model/plan.hpp"

namespace bracket {

// How hard the load check presses: with so many streams, or at a rate.
struct LoadLevel {
  int concurrency = 0;
  double rate = 0;
  int most_prompt = 0;  // lengths are drawn from the workload's own up to these
  int most_generated = 0;
  bool replays = false;

  bool operator==(const LoadLevel&) const = default;
  bool is_open() const { return concurrency == 0; }
};

struct Workload {
  int prompt = 0;
  int generated = 0;
  int depth = 0;  // under load, the shared prefix
  // For the spec check. `generated` is then only a limit, and a `prompt` of 0 is the task alone.
  std::string task;
  std::optional<LoadLevel> load;

  bool operator==(const Workload&) const = default;
  bool is_task() const { return !task.empty(); }
  bool is_speed() const { return !is_task() && !load; }
  bool is_total() const { return task == k_all_tasks; }
  Workload total() const { return {prompt, generated, depth, k_all_tasks}; }
  bool covers(const Workload& other) const {
    return *this == other || (other.is_task() && *this == other.total());
  }
  int context_needed() const {
    return depth + (load ? load->most_prompt + load->most_generated : prompt + generated);
  }
};

// As llama-bench writes it: "pp1024+tg256 @ d32768". For a task: "python", or "python @ 8k". Under load the
// level comes first: "c4 pp512+tg128", "2/s replay".
std::string workload_name(const Workload& workload);
// That name's two parts.
std::string level_name(const LoadLevel& level);
std::string lengths_name(const Workload& workload);

}  // namespace bracket
