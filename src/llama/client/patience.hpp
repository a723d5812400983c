#pragma once

#include <future>

#include "llama/client/endpoint.hpp"

namespace bracket {

// How many more times `silence_s` a server may take that shows progress, and one that is only busy.
constexpr int k_progress_extensions = 30;
constexpr int k_busy_extensions = 5;

// Gives a silent server more time while it is seen to work.
class Patience {
 public:
  explicit Patience(const Timeouts& timeouts) : m_timeouts(timeouts) {}

  // Whether to give up. Call it often: it never blocks, and looks at the server on another thread.
  bool runs_out(bool is_overdue, bool has_begun);
  // Whether it ran out on a server that was still working.
  bool is_spent() const { return m_extensions < 0; }
  void renew() { m_extensions = k_progress_extensions; }

 private:
  const Timeouts& m_timeouts;
  std::atomic<int> m_extensions = k_progress_extensions;
  double m_granted_until_s = 0;
  std::future<Activity> m_look;
};

}  // namespace bracket
