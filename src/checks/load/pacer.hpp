#pragma once

#include <cmath>
#include <deque>
#include <optional>

#include "base/random.hpp"
#include "checks/load/records.hpp"

namespace bracket {

struct Traffic {
  LoadLevel level;
  Arrivals arrivals = Arrivals::constant;
  std::uint64_t seed = 0;
  std::optional<double> duration_s;
  std::optional<int> requests;
};

// Says when each request is due, in seconds since the level began. It has no clock.
class Pacer {
 public:
  explicit Pacer(const Traffic& traffic)
      : m_traffic(traffic),
        m_random(traffic.seed),
        m_due(static_cast<std::size_t>(std::max(traffic.level.concurrency, 1)), 0.0) {}

  // Nothing when a closed loop has all its streams out, or when the level has sent all that it will.
  std::optional<double> due_s() const {
    return m_due.empty() || has_sent_all() || m_due.front() >= m_traffic.duration_s.value_or(HUGE_VAL)
               ? std::nullopt
               : std::optional(m_due.front());
  }

  void note_sent() {
    ++m_sent;
    const double rate = m_traffic.level.rate;
    if (!m_traffic.level.is_open())
      m_due.pop_front();
    else if (m_traffic.arrivals == Arrivals::poisson)
      m_due.front() -= std::log1p(-m_random.uniform()) / rate;
    else
      m_due.front() = m_sent / rate;
  }

  // A closed loop's stream is free from then on. An open loop takes no notice.
  void note_free(double at_s) {
    if (!m_traffic.level.is_open()) m_due.insert(std::upper_bound(m_due.begin(), m_due.end(), at_s), at_s);
  }

  bool has_sent_all() const { return m_traffic.requests && m_sent >= *m_traffic.requests; }

  // The time that an open loop's requests so far stand for: up to when the next would be due.
  double span_s() const {
    if (!m_traffic.level.is_open()) return 0;
    return std::min(m_due.front(), m_traffic.arrivals == Arrivals::poisson
                                       ? m_traffic.duration_s.value_or(HUGE_VAL)
                                       : HUGE_VAL);
  }

 private:
  Traffic m_traffic;
  Random m_random;
  std::deque<double> m_due;
  int m_sent = 0;
};

}  // namespace bracket
