#pragma once

#include <functional>
#include <vector>

namespace bracket {

// Runs the jobs side by side. Only one of them is at work at a time, and the others get their turn while it
// waits, so they can share data without locks. When all have ended, the first exception is thrown on.
void take_turns(const std::vector<std::function<void()>>& jobs);

// For as long as it lives, other jobs go on, and this one must touch nothing that they share. It does nothing
// outside `take_turns`.
class Waiting {
 public:
  Waiting();
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting();
};

}  // namespace bracket
