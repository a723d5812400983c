#pragma once

#include "flows/recorder/recording.hpp"
#include "llama/client/connection.hpp"

namespace bracket {

// The server that a proxy stands in front of.
struct Upstream {
  Url url;
  Destination destination;
};

// A client's connection. Only one thread runs its io_context.
struct AcceptedClient {
  boost::asio::io_context io;
  Tcp::socket socket{io};
};

// Passes bytes both ways until either end closes, or we are interrupted. Only the Host header, and the path's
// prefix, are changed. The client has a connection of its own to the server, so its hanging up is passed on
// too.
void relay(std::unique_ptr<AcceptedClient> client, const Upstream& upstream, Recording& recording);

}  // namespace bracket
