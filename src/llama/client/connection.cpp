#include "llama/client/connection.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/os/arrivals.hpp"

// NOLINTBEGIN(bugprone-unused-return-value): Asio also returns the error that it has put in its argument
namespace bracket {
namespace {

using enum Transfer::State;

using AsioError = boost::system::error_code;

bool accepts(const Tcp::endpoint& address) {
  boost::asio::io_context io;
  Tcp::socket probe(io);
  bool is_connected = false;
  probe.async_connect(address, [&](const AsioError& error) { is_connected = !error; });
  io.run_for(std::chrono::seconds(2));
  return is_connected;
}

void stop_blocking(Tcp::socket& socket) {
  AsioError shows_in_send;
  socket.non_blocking(true, shows_in_send);
  socket.set_option(Tcp::no_delay(true), shows_in_send);
}

}  // namespace

std::unique_ptr<ssl_ctx_st, TlsDeleter> make_tls_context(const Endpoint& endpoint) {
  std::unique_ptr<ssl_ctx_st, TlsDeleter> context(SSL_CTX_new(TLS_client_method()));
  if (!context) throw RunError("TLS cannot be set up");
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  // HTTP's own framing shows whether a reply was cut.
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_read_ahead(context.get(), 1);
  if (endpoint.insecure) return context;
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  const std::string file = certificate_file(endpoint);
  const int loaded = file.empty() ? SSL_CTX_set_default_verify_paths(context.get())
                                  : SSL_CTX_load_verify_locations(context.get(), file.c_str(), nullptr);
  if (loaded != 1) throw RunError("the certificates could not be loaded; give --ca-file a PEM file");
  return context;
}

void TlsDeleter::operator()(ssl_st* session) const {
  SSL_free(session);
}

void TlsDeleter::operator()(ssl_ctx_st* context) const {
  SSL_CTX_free(context);
}

Destination find_destination(const Endpoint& endpoint) {
  const Url& url = endpoint.url;
  boost::asio::io_context io;
  AsioError error;
  const auto found = Tcp::resolver(io).resolve(url.host, std::to_string(url.port), error);
  if (error) throw RunError("cannot look up {}: {}", url.host, error.message());
  // "localhost" has two addresses, and a server mostly listens on one.
  auto chosen = found.begin();
  while (std::next(chosen) != found.end() && !accepts(chosen->endpoint())) ++chosen;
  return {chosen->endpoint(), url.host, url.tls ? make_tls_context(endpoint) : nullptr};
}

Connection::Connection(boost::asio::io_context& io, const Destination& destination,
                       std::function<void()> wake)
    : m_socket(io), m_waits(std::make_shared<Waits>(Waits{std::move(wake)})) {
  AsioError error;
  m_socket.open(destination.address.protocol(), error);
  m_waits->connect_error = error;
  if (error) return;
  stop_blocking(m_socket);
  m_waits->is_connecting = true;
  m_socket.async_connect(destination.address, [own = std::weak_ptr(m_waits)](const AsioError& outcome) {
    const auto waits = own.lock();
    if (!waits) return;
    waits->is_connecting = false;
    waits->connect_error = outcome;
    waits->wake();
  });
  if (destination.tls) begin_tls(destination);
}

Connection::Connection(Tcp::socket socket, std::function<void()> wake)
    : m_socket(std::move(socket)), m_waits(std::make_shared<Waits>(Waits{std::move(wake)})) {
  stop_blocking(m_socket);
}

void Connection::begin_tls(const Destination& destination) {
  m_tls.reset(SSL_new(destination.tls.get()));
  if (!m_tls) throw RunError("TLS cannot be set up");
  SSL_set_fd(m_tls.get(), static_cast<int>(m_socket.native_handle()));
  SSL_set_connect_state(m_tls.get());
  const char* host = destination.host.c_str();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(m_tls.get()), host) == 1) return;
  SSL_set1_host(m_tls.get(), host);
  SSL_set_tlsext_host_name(m_tls.get(), host);
}

Transfer Connection::send(std::string_view bytes) {
  if (m_waits->is_connecting) return {blocked};
  if (m_waits->connect_error) return {failed, 0, m_waits->connect_error};
  if (m_tls) {
    ERR_clear_error();
    return tls_transfer(SSL_write(m_tls.get(), bytes.data(), static_cast<int>(bytes.size())));
  }
  AsioError error;
  const std::size_t size = m_socket.write_some(boost::asio::buffer(bytes.data(), bytes.size()), error);
  return plain_transfer(size, error, Tcp::socket::wait_write);
}

Transfer Connection::receive(std::span<char> buffer) {
  if (m_waits->is_connecting) return {blocked};
  if (m_waits->connect_error) return {failed, 0, m_waits->connect_error};
  if (m_tls) {
    ERR_clear_error();
    return tls_transfer(SSL_read(m_tls.get(), buffer.data(), static_cast<int>(buffer.size())));
  }
  if (m_notes_arrivals) {
    const Arrival arrival = receive_noted(m_socket.native_handle(), buffer);
    Transfer transfer = plain_transfer(arrival.size, arrival.error, Tcp::socket::wait_read);
    transfer.age_s = arrival.age_s;
    return transfer;
  }
  AsioError error;
  const std::size_t size = m_socket.read_some(boost::asio::buffer(buffer.data(), buffer.size()), error);
  return error == boost::asio::error::eof ? Transfer{closed}
                                          : plain_transfer(size, error, Tcp::socket::wait_read);
}

void Connection::end_sending() {
  AsioError shows_in_receive;
  m_socket.shutdown(Tcp::socket::shutdown_send, shows_in_receive);
}

bool Connection::note_arrivals() {
  m_notes_arrivals = !m_tls && bracket::note_arrivals(m_socket.native_handle());
  return m_notes_arrivals;
}

void Connection::hold_wakes(bool holds) {
  constexpr int k_many_bytes = 32 << 10;
  AsioError only_costs_time;
  m_socket.set_option(Tcp::socket::receive_low_watermark(holds ? k_many_bytes : 1), only_costs_time);
}

void Connection::await(Tcp::socket::wait_type direction) {
  const auto flag = direction == Tcp::socket::wait_read ? &Waits::awaits_bytes : &Waits::awaits_room;
  if (std::exchange((*m_waits).*flag, true)) return;
  m_socket.async_wait(direction,
                      [own = std::weak_ptr(m_waits), flag](const AsioError& /*shows in the transfer*/) {
                        const auto waits = own.lock();
                        if (!waits) return;
                        (*waits).*flag = false;
                        waits->wake();
                      });
}

Transfer Connection::plain_transfer(std::size_t size, std::error_code error,
                                    Tcp::socket::wait_type direction) {
  if (!error) return {size > 0 ? moved : closed, size};
  if (error != std::errc::operation_would_block) return {failed, 0, error};
  await(direction);
  return {blocked};
}

Transfer Connection::tls_transfer(int result) {
  if (result > 0) return {moved, static_cast<std::size_t>(result)};
  const std::error_code cause(errno, std::generic_category());
  switch (SSL_get_error(m_tls.get(), result)) {
    case SSL_ERROR_WANT_READ:
      await(Tcp::socket::wait_read);
      return {blocked};
    case SSL_ERROR_WANT_WRITE:
      await(Tcp::socket::wait_write);
      return {blocked};
    case SSL_ERROR_ZERO_RETURN:
      return {closed};
    case SSL_ERROR_SYSCALL:
      return {failed, 0, cause};
    default:
      return {failed};
  }
}

}  // namespace bracket
// NOLINTEND(bugprone-unused-return-value)
