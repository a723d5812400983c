#pragma once

#include "checks/session/session.hpp"

namespace bracket {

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
