#include "base/pauses.hpp"

#include <mutex>
#include <utility>

namespace bracket {

double paused_s() {
  constexpr double k_shortest_pause_s = 0.8;
  static std::mutex mutex;
  static double last_call_s = now_s();
  static double total_s = 0;
  const std::scoped_lock lock(mutex);
  const double now = now_s();
  if (const double gap_s = now - std::exchange(last_call_s, now); gap_s > k_shortest_pause_s)
    total_s += gap_s;
  return total_s;
}

}  // namespace bracket
