#pragma once

#include <functional>

#include "checks/load/orders.hpp"
#include "checks/load/pacer.hpp"
#include "record/load_records.hpp"

namespace bracket {

struct Drive {
  Traffic traffic;
  int most_streams = 1;
  bool wants_exact_stalls = false;
  double drain_s = 60;  // for the last replies, once all is sent
  // A request may queue for as long as others get tokens, so `first_s` counts from the last on any stream.
  Patience patience;
  std::optional<double> own_first_s;  // the user's limit, which counts from the request's own start
  std::function<Order()> next_order;
  std::function<void(const LoadRequest&)> keep;
  std::function<bool()> is_alive;  // asked only once a connection has failed
};

struct Driven {
  LoadPassEnd end;
  std::string went_quiet;  // for how long, if it did
  bool lost_contact = false;
  bool left_work = false;  // the server may still be busy with requests that we gave up
};

// Sends one level's requests, and returns once each has ended. Throws RunError.
Driven drive_level(const Endpoint& endpoint, const Drive& drive);

}  // namespace bracket
