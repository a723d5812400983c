#pragma once

#include "base/clock.hpp"

namespace bracket {

// For how long in all this process has not run, as after Ctrl-Z. It knows by the gaps between calls, and the
// client's watchdog calls it ten times a second.
double paused_s();

// A clock for time limits, which a server must not be blamed for missing while we slept.
inline double awake_s() {
  const double paused = paused_s();
  return now_s() - paused;
}

}  // namespace bracket
