#pragma once

#include "checks/session/recorded.hpp"
#include "harness/assessment.hpp"
#include "harness/context.hpp"

// The user's own traffic, replayed. docs/sessions.md has the method. No record holds a word of that traffic,
// unless the user asks for quotes.
namespace bracket {

constexpr const char* k_session = "session";

// Enough of a session to plan by.
struct SessionOutline {
  std::string file;
  std::string name;
  std::string fingerprint;
  std::vector<int> request_bytes;
  std::vector<int> reply_tokens;
  Strings notes;
};

struct SessionSettings {
  std::vector<SessionOutline> sessions;
  bool quotes = false;
};

// In the order of the outlines.
struct SessionInputs {
  std::vector<std::shared_ptr<const RecordedSession>> sessions;
};

// The first so many turns of one session.
struct SessionWorkload {
  int session = 0;
  int turns = 0;
};

// `cut` ran into its limit of tokens, so what it would have become is not known.
BRACKET_NAMED_ENUM(TurnEnding, text, call, bad_call, cut, error);

struct ReplayedTurn {
  int number = 0;  // from 1
  TurnEnding ending = TurnEnding::text;
  std::string problem;
  std::optional<int> prompt_tokens;
  std::optional<int> cached_tokens;
  int reply_tokens = 0;
  double first_token_ms = 0;
  double total_ms = 0;
  std::optional<Reproduction> evidence;
  Strings flaws;  // of a reply that arrived, in fixed words
  TurnKind kind = TurnKind::recorded;
};

// A side's first pass through a session, which its cases are judged on. It is one try of NAME/errors.
struct SessionPass {
  std::string session;
  std::vector<ReplayedTurn> turns;
  int built_in_bytes = 0;  // the size that the baseline has given the built-in session
};
decltype(Stored::values) stored_passes();

// The cases of a session are NAME/errors and so on. A recorded one has cells in place of `wait`.
BRACKET_NAMED_ENUM(SessionFault, errors, tool_calls, replies, cache, wait);
std::string session_case(const std::string& session, SessionFault fault);

// The numbers of the turns in which `after` has that fault, and `before` has not.
std::vector<int> worse_turns(const SessionPass& before, const SessionPass& after, SessionFault fault);

// These give null when there is none.
const SessionPass* pass_of(const Tries& tries, const std::string& session);
const ReplayedTurn* turn_of(const SessionPass& pass, int number);

Workload session_workload(const std::string& name, const SessionWorkload& sizes);
// How many turns the first pass has time for.
int turns_for_cases(const Run& run, const std::string& model, const SessionOutline& session);
double session_cases_cost_s(const Run& run, const std::string& model, const Pace& pace);
// The most tokens that a turn's reply may have, when the client's own limit is higher.
int replay_limit(int recorded_tokens);
Timed timed_sessions();

// The sum of these turns as if each reply were as long as in `reference`.
struct PassTimes {
  double first_token_ms = 0;  // the mean
  double total_ms = 0;
};
std::optional<PassTimes> times_at_like_lengths(const SessionPass& pass, const SessionPass& reference,
                                               int turns);

// The tokens that the pass wrote in its first so many turns.
int tokens_written(const SessionPass& pass, int turns);

struct Replay {
  std::string name;
  const RecordedSession& session;
  int case_turns = 0;        // of the pass that its cases are judged on
  double most_s = HUGE_VAL;  // for that pass
};
// For a side that has had no timed pass, as in a roster or a retry.
SessionPass pass_for_cases(CheckContext& context, Arm& arm, const Replay& replay);
// One replay makes all of a session's cases, and it runs as the first of them.
Cases cases_of_session(const std::string& name, std::function<Facts(Attempt&)> play);

void time_sessions(CheckContext& context);
Cases session_cases(const Known& known);
Rulings compare_sessions(const Comparison& comparison);
void assess_session(const Assessment& assessment);
Section present_session(const Report& report);

// How a turn's request differs from the recorded one.
struct TurnChanges {
  std::string opening;  // ahead of the first message, for a server that has seen the session before
  std::optional<int> limit;
  bool is_judged = false;  // for the cases, and not only timed
};

// Sends one turn, counted from 1, as its client sent it.
ReplayedTurn replay_turn(CheckContext& context, Arm& arm, const RecordedSession& session, int number,
                         const TurnChanges& changes);

}  // namespace bracket
