#pragma once

#include "checks/load/pacer.hpp"
#include "checks/load/requests.hpp"

namespace bracket {

struct LevelPlan {
  Traffic traffic;
  int most_streams = 1;
  bool wants_exact_stalls = false;
  double drain_s = 60;  // for the last replies, once all is sent
  // A request may queue for as long as others get tokens, so `first_s` counts from the last on any stream.
  Timeouts timeouts;
  std::optional<double> own_first_s;  // the user's limit, which counts from the request's own start
  std::function<NextRequest()> next_request;
  std::function<void(const LoadRequest&)> keep;
  std::function<bool()> is_alive;  // asked only once a connection has failed
};

struct LevelEnd {
  LoadPassEnd end;
  std::string went_quiet;  // for how long, if it did
  bool lost_contact = false;
  bool was_paused = false;  // we were, for so long that the server would be blamed for it
  bool left_work = false;   // the server may still be busy with requests that we gave up
};

// Sends one level's requests, and returns once each has ended. Throws RunError.
LevelEnd drive_level(Arm& arm, Phase phase, const LevelPlan& plan);

}  // namespace bracket
