#include <set>

#include "base/pauses.hpp"
#include "base/random.hpp"
#include "checks/session/session.hpp"
#include "data/sample.hpp"
#include "harness/exchange.hpp"
#include "harness/health/watch.hpp"

namespace bracket {
namespace {

// The turns that a retry is about.
struct SuspectTurns {
  std::set<int> numbers;
  int last_with_history = 0;  // up to here the turns between them are sent too, to fill the cache
};

class SessionPlayer {
 public:
  SessionPlayer(CheckContext& context, Replay replay) : m_context(context), m_replay(std::move(replay)) {}

  void time_passes(const Batch& batch) {
    for (int round = 0; round < batch.repetitions; ++round)
      m_context.alternate(round, [&](std::size_t i) { time_pass(m_context.arms[i], batch.workload, round); });
  }

  SessionPass pass_for_cases(Arm& arm) {
    return m_context.retrying != nullptr ? retry(arm) : play(arm, m_replay.case_turns, "cases", true);
  }

 private:
  const SessionPass* first_pass(const std::string& side) const {
    return pass_of(m_context.tries(side), m_replay.name);
  }

  // A fresh server gets the very requests that the client sent. Any other would still have them in its cache.
  std::string begin_pass(Arm& arm, const std::string& id) {
    m_context.begin_case(arm, session_case(m_replay.name, SessionFault::errors));
    const bool is_first = m_visited.insert(arm.launch).second;
    if (is_first) Client{arm, Phase::warm_up}.chat({.messages = {{"user", "Hello"}}, .max_tokens = 4}, 100);
    if (is_first && !arm.side->url && m_context.try_number() <= 1) return "";
    return fmt::format("[{}] ", Random(m_context.plan().seed, id + m_context.visit(arm)).below(1'000'000));
  }

  ReplayedTurn send(Arm& arm, int number, const TurnChanges& changes) {
    m_context.show(arm, fmt::format("{}, turn {}", m_replay.name, number));
    ReplayedTurn turn = replay_turn(m_context, arm, m_replay.session, number, changes);
    // What the baseline refused too says nothing of this side's health, however often it is sent.
    const SessionPass* reference = first_pass(m_context.plan().baseline().label);
    const ReplayedTurn* usual = reference == nullptr ? nullptr : turn_of(*reference, number);
    if (turn.ending == TurnEnding::error &&
        (changes.is_judged || (usual != nullptr && usual->ending == TurnEnding::error)))
      excuse_last_error(arm);
    return turn;
  }

  SessionPass play(Arm& arm, int turns, const std::string& id, bool is_first) {
    const TurnChanges changes{begin_pass(arm, id), std::nullopt, is_first};
    SessionPass pass{m_replay.name};
    const double end_s = is_first ? m_context.clock() + m_replay.most_s : m_context.deadline_s;
    for (int number = 1; number <= turns && m_context.all_up() && m_context.clock() < end_s; ++number)
      pass.turns.push_back(send(arm, number, changes));
    return pass;
  }

  void time_pass(Arm& arm, const Workload& workload, int round) {
    if (first_pass(arm.label()) != nullptr) {
      timed_pass(arm, workload, round, false);
      return;
    }
    // The first serves the cases too.
    Attempt attempt{m_context, arm};
    try_case({session_case(m_replay.name, SessionFault::errors),
              [&](Attempt& /*same*/) { return Facts{.values = timed_pass(arm, workload, round, true)}; }},
             attempt, [&](Try made) {
               made.cost_s = 0;  // its sample has that
               m_context.record(std::move(made));
             });
  }

  SessionPass timed_pass(Arm& arm, const Workload& workload, int round, bool is_first) {
    const int turns = workload.as<SessionWorkload>().turns;
    Sample sample{.launch = arm.launch,
                  .bracket = m_context.bracket.number,
                  .workload = workload,
                  .repetition = round,
                  .prompt_id = fmt::format("{}/{}/{}", m_context.bracket.number, workload.name, round),
                  .at_s = m_context.clock()};
    const double paused_before_s = paused_s();
    SessionPass pass =
        play(arm, is_first ? std::max(turns, m_replay.case_turns) : turns, sample.prompt_id, is_first);
    const SessionPass* reference = first_pass(m_context.plan().baseline().label);
    const auto times = times_at_like_lengths(pass, reference == nullptr ? pass : *reference, turns);
    if (times && arm.is_up() && paused_s() == paused_before_s) {
      sample.first_token_ms = times->first_token_ms;
      sample.total_ms = times->total_ms;
      for (const ReplayedTurn& it : pass.turns) sample.cost_s += it.number <= turns ? it.total_ms / 1000 : 0;
      m_context.record(std::move(sample));
    }
    return pass;
  }

  SuspectTurns suspect_turns() const {
    constexpr std::size_t k_most_retried = 3;
    SuspectTurns turns;
    const SessionPass* before = first_pass(m_context.plan().baseline().label);
    for (const CaseResult& suspect : m_context.retrying->suspects) {
      const SessionPass* after = first_pass(suspect.side);
      for (const SessionFault fault : {SessionFault::errors, SessionFault::tool_calls, SessionFault::replies,
                                       SessionFault::cache, SessionFault::wait}) {
        if (suspect.name != session_case(m_replay.name, fault) || before == nullptr || after == nullptr)
          continue;
        auto numbers = worse_turns(*before, *after, fault);
        numbers.resize(std::min(numbers.size(), k_most_retried));
        turns.numbers.insert(numbers.begin(), numbers.end());
        if (fault != SessionFault::tool_calls && !numbers.empty())
          turns.last_with_history = std::max(turns.last_with_history, numbers.back());
      }
    }
    return turns;
  }

  SessionPass retry(Arm& arm) {
    const std::string id = fmt::format("retry/{}", m_context.try_number());
    const SuspectTurns suspects = suspect_turns();
    // It went before another case that failed, or brought the server down in a later pass.
    if (suspects.numbers.empty()) return play(arm, m_replay.case_turns, id, true);
    const std::string opening = begin_pass(arm, id);
    SessionPass pass{m_replay.name};
    for (int number = 1; number <= *suspects.numbers.rbegin() && m_context.all_up(); ++number) {
      const bool is_suspect = suspects.numbers.contains(number);
      if (!is_suspect && number > suspects.last_with_history) continue;
      const ReplayedTurn turn =
          send(arm, number, {opening, is_suspect ? std::nullopt : std::optional(1), true});
      if (is_suspect) pass.turns.push_back(turn);
    }
    return pass;
  }

  CheckContext& m_context;
  Replay m_replay;
  std::set<int> m_visited;  // launches
};

Replay replay_of(const CheckContext& context, std::size_t index) {
  const SessionOutline& outline = context.settings<SessionSettings>().sessions.at(index);
  return {outline.name, *context.inputs.own.get<SessionInputs>().sessions.at(index),
          turns_for_cases(context.run(), context.model.label, outline)};
}

}  // namespace

void time_sessions(CheckContext& context) {
  for (std::size_t i = 0; i < context.settings<SessionSettings>().sessions.size(); ++i) {
    SessionPlayer player(context, replay_of(context, i));
    for (const Batch& batch : context.batches()) {
      if (std::cmp_equal(batch.workload.as<SessionWorkload>().session, i)) player.time_passes(batch);
    }
  }
}

SessionPass pass_for_cases(CheckContext& context, Arm& arm, const Replay& replay) {
  return SessionPlayer(context, replay).pass_for_cases(arm);
}

Cases cases_of_session(const std::string& name, std::function<Facts(Attempt&)> play) {
  const std::string first = session_case(name, SessionFault::errors);
  Cases cases = {{first, std::move(play)}};
  for (const SessionFault fault : {SessionFault::tool_calls, SessionFault::replies, SessionFault::cache})
    cases.push_back({.name = session_case(name, fault), .helpers = {first}});
  return cases;
}

Cases session_cases(const Known& known) {
  Cases cases;
  const auto& sessions = known.plan.settings.get<SessionSettings>().sessions;
  for (std::size_t i = 0; i < sessions.size(); ++i)
    append(cases, cases_of_session(sessions[i].name, [i](Attempt& it) {
             return Facts{.values = pass_for_cases(it.context, it.arm, replay_of(it.context, i))};
           }));
  if (known.view) share_cost(cases, session_cases_cost_s(known.view->run, known.view->model, known.pace));
  return cases;
}

}  // namespace bracket
