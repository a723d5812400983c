#pragma once

// Boost 1.74 uses std::exchange without including this.
// clang-format off
#include <utility>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
// clang-format on

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "llama/client/endpoint.hpp"

struct ssl_st;
struct ssl_ctx_st;

// Sockets that never block, with or without TLS. cpp-httplib would need a thread for each. Asio is slow to
// compile, so keep this out of headers that many include.

namespace bracket {

using Tcp = boost::asio::ip::tcp;

struct TlsDeleter {
  void operator()(ssl_st* session) const;
  void operator()(ssl_ctx_st* context) const;
};

// What all connections to one server share.
struct Destination {
  Tcp::endpoint address;
  std::string host;
  std::unique_ptr<ssl_ctx_st, TlsDeleter> tls;
};

// Throws RunError.
Destination find_destination(const Endpoint& endpoint);
std::unique_ptr<ssl_ctx_st, TlsDeleter> make_tls_context(const Endpoint& endpoint);

struct Transfer {
  enum class State { moved, blocked, closed, failed };
  State state = State::moved;
  std::size_t size = 0;
  std::error_code error;        // none for a failure of TLS itself
  std::optional<double> age_s;  // how long ago the last of the bytes arrived, where that is known
};

// Once a transfer has been `blocked`, the connection's io_context calls `wake` when it is worth trying again.
class Connection {
 public:
  // A failure to connect shows in `send`.
  Connection(boost::asio::io_context& io, const Destination& destination, std::function<void()> wake);
  // One that we have accepted.
  Connection(Tcp::socket socket, std::function<void()> wake);

  Transfer send(std::string_view bytes);
  Transfer receive(std::span<char> buffer);
  // Asks for a wake when more bytes have come, without trying to read them first.
  void await_bytes() { await(Tcp::socket::wait_read); }
  void end_sending();
  // For a tunnel through a proxy. Other connections do it by themselves.
  void begin_tls(const Destination& destination);

  // From now on `receive` gives the age of the bytes. False for TLS, and where the system cannot tell.
  bool note_arrivals();
  // While it holds, a few bytes wake nobody, though they can be read. The connection's end still does.
  void hold_wakes(bool holds);

  bool is_encrypted() const { return m_tls != nullptr; }

 private:
  // What Asio's handlers touch. They may outlive the connection.
  struct Waits {
    std::function<void()> wake;
    bool is_connecting = false;
    std::error_code connect_error;
    bool awaits_bytes = false;
    bool awaits_room = false;
  };

  void await(Tcp::socket::wait_type direction);
  Transfer plain_transfer(std::size_t size, std::error_code error, Tcp::socket::wait_type direction);
  Transfer tls_transfer(int result);

  Tcp::socket m_socket;
  std::shared_ptr<Waits> m_waits;
  std::unique_ptr<ssl_st, TlsDeleter> m_tls;
  bool m_notes_arrivals = false;
};

}  // namespace bracket
