#include "base/units.hpp"
#include "checks/cancel/cancel.hpp"
#include "harness/context.hpp"
#include "harness/end_tokens.hpp"
#include "harness/exchange.hpp"
#include "harness/filler.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/requests/prose.hpp"

namespace bracket {
namespace {

constexpr double k_side_limit_s = 9.5;
// The server looks at a socket that it is not writing to only after a second with no result for anyone. So
// we must not poll /slots: the next request waits in the same slot's queue, and makes no result meanwhile.
constexpr double k_poll_s = 1;
constexpr double k_slack_s = 0.4;
constexpr double k_abandoned_work_s = 4;
constexpr double k_least_work_s = 1.5;
constexpr int k_short_prompt = 40;
constexpr int k_next_reply = 4;

enum class Moment { decode, queue, prefill };

struct CancelCase {
  const char* name;
  Moment moment;
  bool is_streamed;
};

// The cheapest first, for a side that runs out of time.
constexpr std::array<CancelCase, 6> k_cancel_cases = {{{"decode-streamed", Moment::decode, true},
                                                       {"queue-streamed", Moment::queue, true},
                                                       {"decode", Moment::decode, false},
                                                       {"prefill-streamed", Moment::prefill, true},
                                                       {"queue", Moment::queue, false},
                                                       {"prefill", Moment::prefill, false}}};

struct HangUpPlan {
  std::vector<AbandonedRequest> requests;
  double work_s = 0;  // that is left when the client hangs up
  double allowed_s = 0;
};

class Canceller {
 public:
  Canceller(CheckContext& context, Arm& arm)
      : m_context(context), m_arm(arm), m_end_s(context.clock() + k_side_limit_s), m_filler(context, arm) {
    try {
      m_end_tokens = find_end_tokens(m_arm);
    } catch (const ApiError&) {
      m_end_tokens.clear();  // ignore_eos alone will do on most builds
    }
    // An earlier try may have left the slot busy, so this wait is not held against the server.
    const double limit_s = k_side_limit_s + prefill_limit_s(m_arm, k_short_prompt);
    const Reply first = Client{m_arm}.chat_at_once({next_request()}, {limit_s, limit_s})[0];
    if (m_context.retrying != nullptr) m_end_s = m_context.clock() + k_side_limit_s;
    m_usual = Client{m_arm}.chat(next_request(), k_short_prompt);
    correct_pace(first);
  }

  Facts hang_up(const CancelCase& test) {
    if (!m_usual.ok()) return {not_testable("a plain request fails: " + m_usual.error)};
    const HangUpPlan plan = test.moment == Moment::prefill ? plan_prefill(test) : plan_decode(test);
    if (plan.work_s < 1.5 * plan.allowed_s)
      return {not_testable("no request that fits the context lasts long enough to tell")};
    // The longer the work, the more a busy host may add without passing for it.
    const double allowed_s = std::max(plan.allowed_s, plan.work_s / 3);
    const auto left_s = [&] { return m_end_s - m_context.clock() - m_usual.total_s; };
    if (plan.requests[0].closed_s + allowed_s + 0.25 > left_s())
      return {not_testable("it does not fit the check's 10 s")};
    if (!Client{m_arm}.abandon(plan.requests)) return {not_testable("the request ended before the hang-up")};

    // The wait is what we are after, so it is not held against the server's clock.
    const double limit_s = std::max(left_s(), allowed_s + 0.1) + m_usual.total_s;
    const Reply next = Client{m_arm, Phase::test_case, Excused::silence}.chat_at_once(
        {next_request()}, {limit_s, m_arm.limits.silence_s})[0];
    const double wait_s = next.first_token_s.value_or(next.total_s) - m_usual.first_token_s.value_or(0);
    return {problem_of(next.transport == Transport::silent ? "" : flaw_of(next)),
            HangUp{std::max(wait_s, 0.0), allowed_s}};
  }

 private:
  // Preflight may have timed one cold request. Of two warm ones, the quicker is the less disturbed.
  void correct_pace(const Reply& first) {
    std::vector<double> steps_s;
    for (const Reply* it : {&first, static_cast<const Reply*>(&m_usual)}) {
      if (it->timings && it->timings->predicted_n > 1 && it->timings->predicted_ms > 0)
        steps_s.push_back(it->timings->predicted_ms / 1000 / (it->timings->predicted_n - 1));
    }
    if (!steps_s.empty()) m_pace.decode_s = std::ranges::min(steps_s);
    m_first_token_s = std::min(first.first_token_s.value_or(first.total_s),
                               m_usual.first_token_s.value_or(m_usual.total_s));
  }

  ChatRequest next_request() const {
    return {.messages = {{"user", plain_question(m_context.try_number())}},
            .max_tokens = k_next_reply,
            .slot = 0,
            .greedy = true};
  }

  ChatRequest long_request(const CancelCase& test, int prompt_tokens, int reply_tokens) const {
    return {.messages = {{"user", m_filler.text(test.name, prompt_tokens)}},
            .max_tokens = reply_tokens,
            .stream = test.is_streamed,
            .slot = 0,
            .ignore_eos = true,
            .banned_tokens = m_end_tokens};
  }

  HangUpPlan plan_decode(const CancelCase& test) const {
    const Pace& pace = m_pace;
    // A very fast model slows down many times over in a long reply, so it gets less work.
    const double rate = 1 / std::max(pace.decode_s, 1e-5);
    const int tokens = m_filler.at_most(
        static_cast<int>(std::clamp(4096.0, k_least_work_s * rate, k_abandoned_work_s * rate)), 0.75);
    const double started_s = 0.05 + 1.5 * m_first_token_s + pace.decode(2, 0);
    const ChatRequest request = long_request(test, 8, tokens);
    HangUpPlan plan{{{request, 0, started_s}},
                    pace.decode(tokens, tokens / 2.0) - 0.15,
                    k_slack_s + 2 * started_s + (test.is_streamed ? 0 : k_poll_s)};
    if (test.moment == Moment::decode) return plan;
    // It waits behind another, whose client hangs up last: only once the server can have seen that it is
    // gone.
    const double queued_s = test.is_streamed ? 0.25 : k_poll_s + 0.15;
    plan.requests = {{request, 0, started_s + queued_s}, {request, started_s, started_s + 0.05}};
    return plan;
  }

  // A server cannot stop inside a batch, so the prompt must be several of them.
  HangUpPlan plan_prefill(const CancelCase& test) const {
    const Pace& pace = m_arm.pace;
    const double batch =
        to_number(flag_value(m_arm.side->command.args, {"-b", "--batch-size"}).value_or("")).value_or(2048);
    const double allowed_s = k_slack_s + k_poll_s + pace.prefill(batch);
    const int tokens =
        m_filler.at_most(static_cast<int>(2.2 * allowed_s / std::max(pace.prefill_s, 1e-5)), 0.75);
    return {{{long_request(test, tokens, 1), 0, 0.2}}, pace.prefill(tokens) - 0.3, allowed_s};
  }

  std::string flaw_of(const Reply& next) const {
    if (!next.ok()) return "the next request fails: " + next.error;
    const std::string text = next.reasoning + next.content;
    const std::string usual = m_usual.reasoning + m_usual.content;
    if (next.prompt_tokens != m_usual.prompt_tokens)
      return fmt::format("the next request's prompt has {} tokens, and had {} before",
                         next.prompt_tokens.value_or(0), m_usual.prompt_tokens.value_or(0));
    return text == usual ? ""
                         : fmt::format(R"(the next reply is "{}", and was "{}" before)", shorten(text, 60),
                                       shorten(usual, 60));
  }

  CheckContext& m_context;
  Arm& m_arm;
  double m_end_s;
  Filler m_filler;
  Pace m_pace = m_arm.pace;
  double m_first_token_s = 0;
  std::vector<int> m_end_tokens;
  Reply m_usual;  // to the next request, before anyone has hung up
};

}  // namespace

Cases cancel_cases(const Known& /*known*/) {
  Cases cases = mapped(k_cancel_cases, [](const CancelCase& test) {
    return Case{test.name, [&test](Attempt& it) { return it.shared<Canceller>().hang_up(test); }};
  });
  share_cost(cases, 7);
  return cases;
}

}  // namespace bracket
