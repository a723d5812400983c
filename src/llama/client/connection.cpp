#include "llama/client/connection.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <cstring>

namespace bracket {
namespace {

using enum Transfer::State;

bool accepts(const addrinfo& candidate) {
  const Fd probe(socket(candidate.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval limit{.tv_sec = 2, .tv_usec = 0};
  setsockopt(probe.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  return connect(probe.get(), candidate.ai_addr, candidate.ai_addrlen) == 0;
}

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

bool ask_for_arrivals(int fd) {
  const int on = 1;
  return setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on) == 0;
}

Transfer plain_transfer(ssize_t count) {
  if (count > 0) return {moved, static_cast<std::size_t>(count)};
  if (count == 0) return {closed};
  return errno == EAGAIN ? Transfer{blocked} : Transfer{failed, 0, errno};
}

}  // namespace

void TlsDeleter::operator()(ssl_st* session) const {
  SSL_free(session);
}

void TlsDeleter::operator()(ssl_ctx_st* context) const {
  SSL_CTX_free(context);
}

Fd keep_arrivals_noted() {
  Fd idle(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ask_for_arrivals(idle.get());
  return idle;
}

Destination find_destination(const Endpoint& endpoint) {
  const Url& url = endpoint.url;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(url.host.c_str(), std::to_string(url.port).c_str(), &hints, &first);
      error != 0)
    throw RunError("cannot look up {}: {}", url.host, gai_strerror(error));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  // "localhost" has two addresses, and a server mostly listens on one.
  const addrinfo* chosen = first;
  while (chosen->ai_next != nullptr && !accepts(*chosen)) chosen = chosen->ai_next;
  Destination destination{.address_size = chosen->ai_addrlen, .host = url.host};
  std::memcpy(&destination.address, chosen->ai_addr, chosen->ai_addrlen);
  if (url.tls) destination.tls = make_tls_context(endpoint);
  return destination;
}

Connection::Connection(const Destination& destination)
    : m_socket(socket(destination.address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const int on = 1;
  if (!m_socket || setsockopt(fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      connect(fd(), reinterpret_cast<const sockaddr*>(&destination.address), destination.address_size) != 0)
    m_error = errno == EINPROGRESS ? 0 : errno;
  if (m_error != 0 || !destination.tls) return;
  m_tls.reset(SSL_new(destination.tls.get()));
  if (!m_tls) throw RunError("TLS cannot be set up");
  SSL_set_fd(m_tls.get(), fd());
  SSL_set_connect_state(m_tls.get());
  const char* host = destination.host.c_str();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(m_tls.get()), host) == 1) return;
  SSL_set1_host(m_tls.get(), host);
  SSL_set_tlsext_host_name(m_tls.get(), host);
}

Transfer Connection::send(std::string_view bytes) {
  if (m_error != 0) return {failed, 0, m_error};
  if (!m_tls) return plain_transfer(::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
  ERR_clear_error();
  return tls_transfer(SSL_write(m_tls.get(), bytes.data(), static_cast<int>(bytes.size())));
}

Transfer Connection::receive(std::span<char> buffer) {
  if (!m_tls) return receive_plain(buffer);
  ERR_clear_error();
  return tls_transfer(SSL_read(m_tls.get(), buffer.data(), static_cast<int>(buffer.size())));
}

bool Connection::note_arrivals() {
  return !m_tls && ask_for_arrivals(fd());
}

Transfer Connection::receive_plain(std::span<char> buffer) const {
  iovec part{buffer.data(), buffer.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> control;
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  Transfer transfer = plain_transfer(recvmsg(fd(), &message, 0));
  const cmsghdr* note = transfer.state == moved ? CMSG_FIRSTHDR(&message) : nullptr;
  if (note == nullptr || note->cmsg_type != SCM_TIMESTAMPNS) return transfer;
  timespec arrived{};
  std::memcpy(&arrived, CMSG_DATA(note), sizeof arrived);
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  transfer.age_s = static_cast<double>(now.tv_sec - arrived.tv_sec) +
                   static_cast<double>(now.tv_nsec - arrived.tv_nsec) / 1e9;
  return transfer;
}

Transfer Connection::tls_transfer(int result) const {
  if (result > 0) return {moved, static_cast<std::size_t>(result)};
  const int cause = errno;
  switch (SSL_get_error(m_tls.get(), result)) {
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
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
