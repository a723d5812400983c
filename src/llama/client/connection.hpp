#pragma once

#include <sys/socket.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/os/fd.hpp"
#include "llama/client/endpoint.hpp"

struct ssl_st;
struct ssl_ctx_st;

// Sockets that never block, with or without TLS. cpp-httplib would need a thread for each.

namespace bracket {

struct TlsDeleter {
  void operator()(ssl_st* session) const;
  void operator()(ssl_ctx_st* context) const;
};

// What all connections to one server share.
struct Destination {
  sockaddr_storage address{};
  socklen_t address_size = 0;
  std::string host;
  std::unique_ptr<ssl_ctx_st, TlsDeleter> tls;
};

// Throws RunError.
Destination find_destination(const Endpoint& endpoint);

// The kernel starts and stops noting arrivals for the whole machine, slowly, as the first socket asks and the
// last one closes. This one keeps it going.
Fd keep_arrivals_noted();

struct Transfer {
  enum class State { moved, blocked, closed, failed };
  State state = State::moved;
  std::size_t size = 0;
  int error = 0;                // errno; 0 for a failure of TLS itself
  std::optional<double> age_s;  // how long ago the last of the bytes arrived, where that is known
};

class Connection {
 public:
  // A failure shows in the first send.
  explicit Connection(const Destination& destination);
  // One that we have accepted.
  explicit Connection(Fd socket) : m_socket(std::move(socket)) {}

  Transfer send(std::string_view bytes);
  Transfer receive(std::span<char> buffer);

  // From now on a plain connection has the kernel note when bytes arrive, so that they need not be read at
  // once.
  bool note_arrivals();

  int fd() const { return m_socket.get(); }
  bool is_encrypted() const { return m_tls != nullptr; }

 private:
  Transfer receive_plain(std::span<char> buffer) const;
  Transfer tls_transfer(int result) const;

  Fd m_socket;
  int m_error = 0;
  std::unique_ptr<ssl_st, TlsDeleter> m_tls;
};

}  // namespace bracket
