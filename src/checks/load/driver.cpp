#include "checks/load/driver.hpp"

#include "base/clock.hpp"
#include "base/os/interrupt.hpp"
#include "base/os/open_files.hpp"
#include "base/units.hpp"
#include "harness/arm_streams.hpp"
#include "llama/client/patience.hpp"

namespace bracket {
namespace {

constexpr double k_patrol_s = 0.1;
// Without it, a closed loop would spin on a server that refuses at once.
constexpr double k_pause_after_failure_s = 0.1;

class Driver {
 public:
  Driver(Arm& arm, Phase phase, const LevelPlan& plan)
      : m_plan(plan),
        m_streams(arm, phase, !plan.wants_exact_stalls),
        m_pacer(plan.traffic),
        m_deadline_s(plan.traffic.duration_s.value_or(HUGE_VAL) + plan.drain_s) {}

  LevelEnd run() {
    const double cpu_before_s = own_cpu_s();
    while (next_due_s() || m_streams.open_count() > 0) {
      // One at a time, so that opening many does not delay the reading of tokens.
      if (has_room() && next_due_s().value_or(HUGE_VAL) <= elapsed_s()) send();
      const double wake_s = std::min(m_patrol_s, has_room() ? next_due_s().value_or(HUGE_VAL) : HUGE_VAL);
      for (const StreamEnd& end : m_streams.wait(m_start_s + wake_s)) take(end);
      if (elapsed_s() >= m_patrol_s) patrol();
    }
    LoadPassEnd& end = m_end.end;
    end.stall_error_ms = m_streams.has_swept() ? k_sweep_ms : 0;
    end.sending_s = m_pacer.span_s();
    end.busy_share = (own_cpu_s() - cpu_before_s) / std::max(elapsed_s(), 1.0);
    return m_end;
  }

 private:
  struct OpenRequest {
    double due_s = 0;
    Expected expected;
  };

  double elapsed_s() const { return now_s() - m_start_s; }
  bool is_open_loop() const { return m_plan.traffic.level.is_open(); }
  bool has_room() const { return m_streams.open_count() < m_plan.most_streams; }
  std::optional<double> next_due_s() const { return m_has_stopped ? std::nullopt : m_pacer.due_s(); }

  void send() {
    const double due_s = *m_pacer.due_s();
    m_pacer.note_sent();
    const NextRequest order = m_plan.next_request();
    const auto id = static_cast<std::size_t>(m_streams.open(order.request));
    m_open.resize(std::max(m_open.size(), id + 1));
    m_open[id] = {due_s, order.expected};
    if (m_pacer.has_sent_all()) m_deadline_s = std::min(m_deadline_s, elapsed_s() + m_plan.drain_s);
  }

  void take(const StreamEnd& end) {
    const Reply& reply = end.reply;
    if (reply.transport == Transport::interrupted) return;
    const OpenRequest& open = m_open[static_cast<std::size_t>(end.id)];
    const double opened_s = end.opened_s - m_start_s;
    const double due_s = is_open_loop() ? open.due_s : opened_s;
    keep(judge_load(end, open.expected, due_s, opened_s - due_s));
    m_pacer.note_free(opened_s + reply.total_s + (reply.ok() ? 0 : k_pause_after_failure_s));
    if (reply.ok()) m_patience.renew();
    m_end.end.drafted |= reply.timings && reply.timings->draft_n > 0;
    m_end.left_work |= reply.transport == Transport::silent || reply.transport == Transport::abandoned;
    m_end.lost_contact =
        !end.is_our_fault && (reply.transport == Transport::unreachable || reply.transport == Transport::cut);
  }

  void keep(const JudgedRequest& judged) {
    if (judged.request.outcome != LoadOutcome::completed)
      m_end.end.examples.try_emplace(name_of(judged.request.outcome), judged.problem);
    m_plan.keep(judged.request);
  }

  void stop(Transport how, const std::string& why) {
    m_has_stopped = true;
    m_streams.cancel(how, [&](double /*opened_s*/, std::optional<double> /*last_token_s*/) { return why; });
  }

  void end_early(Transport how, const std::string& why) {
    if (!m_pacer.has_sent_all() && elapsed_s() < m_plan.traffic.duration_s.value_or(HUGE_VAL))
      m_end.end.ended_early = why;
    stop(how, why);
  }

  // Why the stream has timed out, if it has.
  std::optional<std::string> timeout_of(double now, double opened_s,
                                        std::optional<double> last_token_s) const {
    const Timeouts& timeouts = m_plan.timeouts;
    if (last_token_s) {
      if (now - std::max(*last_token_s, m_resumed_s) <= timeouts.silence_s) return std::nullopt;
      return fmt::format("silent for {} in mid-reply (--timeout)", format_seconds(timeouts.silence_s));
    }
    const double since_s = m_plan.own_first_s ? opened_s : std::max(opened_s, m_streams.last_heard_s());
    const double limit_s = m_plan.own_first_s.value_or(timeouts.first_s);
    if (now - since_s <= limit_s) return std::nullopt;
    return fmt::format("no first token within {} (--prefill-timeout)", format_seconds(limit_s));
  }

  // One slow image holds up every stream, so the limits wait while all are silent and the server works.
  bool waits_for_work(double now) {
    const bool is_stalled = now - m_streams.last_heard_s() > m_plan.timeouts.silence_s / 2;
    if (!is_stalled && m_waiting_since_s) {
      m_deadline_s += now - *std::exchange(m_waiting_since_s, std::nullopt) + m_plan.timeouts.silence_s;
      m_resumed_s = now;
    }
    bool is_overdue = is_stalled && elapsed_s() > m_deadline_s;
    bool has_begun = false;
    m_streams.cancel(Transport::silent, [&](double opened_s, std::optional<double> last_token_s) {
      is_overdue |= is_stalled && timeout_of(now, opened_s, last_token_s);
      has_begun |= last_token_s.has_value();
      return std::nullopt;
    });
    if (m_patience.runs_out(is_overdue, has_begun) || !is_overdue) return false;
    m_waiting_since_s = m_waiting_since_s.value_or(now);
    return true;
  }

  // True when some stream has timed out.
  bool cancel_silent_streams(double now) {
    bool found = false;
    m_streams.cancel(Transport::silent, [&](double opened_s, std::optional<double> last_token_s) {
      auto why = timeout_of(now, opened_s, last_token_s);
      found |= why.has_value();
      return why;
    });
    return found;
  }

  // An open loop's requests that never got a stream were due all the same.
  void give_up() {
    const std::string why =
        fmt::format("not answered {} after the level's end (--drain)", format_seconds(m_plan.drain_s));
    for (; is_open_loop() && m_pacer.due_s(); m_pacer.note_sent()) {
      const double waited_s = elapsed_s() - *m_pacer.due_s();
      keep(judge_load({.reply = {.transport = Transport::abandoned, .error = why}}, {}, *m_pacer.due_s(),
                      waited_s));
    }
    stop(Transport::abandoned, why);
  }

  void patrol() {
    const double pause_s = elapsed_s() - m_patrol_s;
    m_end.end.longest_pause_ms = std::max(m_end.end.longest_pause_ms, 1000 * pause_s);
    m_patrol_s = elapsed_s() + k_patrol_s;
    if (m_has_stopped) return;
    if (interrupted()) {
      m_end.end.ended_early = "it was interrupted";
      return stop(Transport::interrupted, m_end.end.ended_early);
    }
    if (pause_s > std::max(m_plan.timeouts.silence_s / 2, 2.0)) {
      m_end.was_paused = true;
      return stop(Transport::abandoned, "the generator was stopped");
    }
    m_end.end.lacked_streams |=
        is_open_loop() && !has_room() && next_due_s().value_or(HUGE_VAL) < elapsed_s();
    const double now = now_s();
    const double quiet_s = now - m_streams.last_heard_s();
    const bool is_quiet = quiet_s > m_plan.timeouts.silence_s;
    if (m_end.lost_contact && (is_quiet || !m_plan.is_alive()))
      return end_early(Transport::cut, "the server was gone");
    if (waits_for_work(now)) return;
    const bool is_overdue = elapsed_s() > m_deadline_s;
    if ((cancel_silent_streams(now) || is_overdue) && is_quiet) {
      m_end.went_quiet = "no stream got a token for " + format_seconds(quiet_s);
      return end_early(Transport::silent, m_end.went_quiet);
    }
    if (is_overdue) give_up();
  }

  const LevelPlan& m_plan;
  RaisedFileLimit m_file_limit;
  ArmStreams m_streams;
  Pacer m_pacer;
  Patience m_patience{m_plan.timeouts};
  std::optional<double> m_waiting_since_s;  // for a server that is silent but at work
  double m_resumed_s = 0;                   // when the last such wait ended
  double m_start_s = now_s();
  double m_deadline_s;
  double m_patrol_s = k_patrol_s;
  bool m_has_stopped = false;
  std::vector<OpenRequest> m_open;  // by stream
  LevelEnd m_end;
};

}  // namespace

LevelEnd drive_level(Arm& arm, Phase phase, const LevelPlan& plan) {
  return Driver(arm, phase, plan).run();
}

}  // namespace bracket
