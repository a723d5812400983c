#pragma once

#include "flows/recorder/relay.hpp"

namespace bracket {

struct Listener {
  Fd socket;
  Url url;
};

// "8081" or "0.0.0.0:8081". A port alone is on loopback, and port 0 is any that is free. Throws InputError.
Listener listen_on(const std::string& address);

// Serves each client in a thread of its own, until an interrupt.
void serve_clients(const Listener& listener, const Upstream& upstream, Recording& recording);

}  // namespace bracket
