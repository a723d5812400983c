#include "llama/client/patience.hpp"

#include "base/pauses.hpp"

namespace bracket {

bool Patience::runs_out(bool is_overdue, bool has_begun) {
  const bool has_looked =
      m_look.valid() && m_look.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  // A token that came meanwhile has made the look needless.
  const Activity seen = has_looked ? m_look.get() : Activity::none;
  if (!is_overdue || awake_s() <= m_granted_until_s || m_look.valid()) return false;
  if (m_timeouts.activity && !has_looked) {
    m_look = std::async(std::launch::async, m_timeouts.activity, has_begun);
    return false;
  }
  if (seen == Activity::none) return true;
  m_extensions -= seen == Activity::busy ? k_progress_extensions / k_busy_extensions : 1;
  if (!is_spent()) m_granted_until_s = awake_s() + m_timeouts.silence_s;
  return is_spent();
}

}  // namespace bracket
