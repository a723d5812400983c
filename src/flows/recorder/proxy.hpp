#pragma once

#include <memory>

#include "flows/recorder/recording.hpp"
#include "llama/client/endpoint.hpp"

namespace bracket {

// Stands in front of a server, and passes its clients' requests on.
class Proxy {
 public:
  // `address` is "8081" or "0.0.0.0:8081". A port alone is on loopback, and port 0 is any that is free.
  // Throws InputError.
  Proxy(const std::string& address, const Endpoint& server);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  const Url& url() const { return m_url; }

  // Serves each client in a thread of its own, until an interrupt.
  void serve(Recording& recording);

 private:
  struct Sockets;

  std::unique_ptr<Sockets> m_sockets;
  Url m_url;
};

}  // namespace bracket
