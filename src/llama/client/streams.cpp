#include "llama/client/streams.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <array>
#include <cmath>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "llama/client/http.hpp"
#include "llama/client/response_parser.hpp"

namespace bracket {
namespace {

using enum Transfer::State;

// In place of a stream's id.
constexpr int k_alarm = -1;
constexpr int k_sweep = -2;

constexpr double k_sweep_s = k_sweep_ms / 1000;

std::string common_headers(const Endpoint& endpoint) {
  const Url& url = endpoint.url;
  std::string host = contains(url.host, ":") ? "[" + url.host + "]" : url.host;
  if (url.port != (url.tls ? 443 : 80)) host += fmt::format(":{}", url.port);
  return fmt::format(
      "Host: {}\r\nUser-Agent: llama-bracket\r\nAccept-Encoding: identity\r\nConnection: close\r\n"
      "Content-Type: application/json\r\n{}",
      host, endpoint.api_key.empty() ? "" : "Authorization: Bearer " + endpoint.api_key + "\r\n");
}

bool watch(int epoll, int fd, int id, std::uint32_t events, int operation = EPOLL_CTL_ADD) {
  epoll_event event{.events = events | (id == k_sweep ? 0U : EPOLLET), .data = {.fd = id}};
  return epoll_ctl(epoll, operation, fd, &event) == 0;
}

std::string cause_of(const Transfer& transfer) {
  return transfer.state == closed ? "closed by the server"
         : transfer.error == 0    ? "TLS failed"
                                  : std::generic_category().message(transfer.error);
}

bool is_shortage(int error) {
  return error == EMFILE || error == ENFILE || error == EADDRNOTAVAIL || error == ENOBUFS || error == ENOMEM;
}

}  // namespace

struct Streams::Stream {
  Stream(int number, const Destination& destination, int max_tokens, ReplyDetail wanted)
      : id(number),
        connection(destination),
        reader(true, max_tokens, wanted),
        parser([this](std::string_view piece) { take(piece); }) {}

  void take(std::string_view piece) {
    if (!is_over()) intake = reader.feed(parser.status(), piece, read_s - opened_s);
  }

  // Of several tokens in one read, only the last has a time. The others are taken to have come at the
  // stream's usual pace, but not before `silent_s`. False when there were none.
  bool note_tokens(std::optional<double> silent_s) {
    const int count = reader.token_events() - tokens;
    if (count == 0) return false;
    if (last_token_s) {
      const double since_s = read_s - *last_token_s;
      const double usual_s = tokens > 1 ? (*last_token_s - first_token_s) / (tokens - 1) : since_s;
      const double gap_s = silent_s ? std::max({since_s - (count - 1) * usual_s, since_s / count,
                                                std::min(*silent_s, read_s) - *last_token_s})
                                    : since_s;
      longest_gap_s = std::max(longest_gap_s, gap_s);
    } else {
      first_token_s = read_s;
    }
    tokens += count;
    last_token_s = read_s;
    return true;
  }

  bool is_over() const { return intake == ReadResult::enough || intake == ReadResult::too_large; }

  int id;
  double opened_s = now_s();
  Connection connection;
  ReplyReader reader;
  ResponseParser parser;
  std::string request;  // empty once it is sent
  std::size_t sent = 0;
  double read_s = opened_s;  // when the bytes of the last read arrived
  int tokens = 0;
  double first_token_s = 0;
  double longest_gap_s = 0;
  bool is_swept = false;
  std::optional<double> last_token_s;
  ReadResult intake = ReadResult::nothing_new;
};

Streams::Streams(const Endpoint& endpoint, bool may_sweep)
    : m_may_sweep(may_sweep),
      m_destination(find_destination(endpoint)),
      m_base_path(endpoint.url.base_path),
      m_headers(common_headers(endpoint)),
      m_epoll(epoll_create1(EPOLL_CLOEXEC)),
      m_swept(epoll_create1(EPOLL_CLOEXEC)),
      m_alarm(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)),
      m_buffer(64U << 10U),
      m_last_heard_s(now_s()) {
  close_kept_connection();
  if (!watch(m_epoll.get(), m_alarm.get(), k_alarm, EPOLLIN) ||
      !watch(m_epoll.get(), m_swept.get(), k_sweep, EPOLLIN))
    throw RunError("cannot watch sockets: " + last_error());
}

Streams::~Streams() = default;

int Streams::open(const StreamRequest& request, ReplyDetail wanted) {
  if (m_free.empty()) {
    m_free.push_back(static_cast<int>(m_streams.size()));
    m_streams.emplace_back();
  }
  const int id = m_free.back();
  m_free.pop_back();
  ++m_open;
  std::string wire = fmt::format("POST {}{} HTTP/1.1\r\n{}Content-Length: {}\r\n\r\n{}", m_base_path,
                                 request.path, m_headers, request.body.size(), request.body);
  auto& stream = m_streams[static_cast<std::size_t>(id)] =
      std::make_unique<Stream>(id, m_destination, request.max_tokens, wanted);
  stream->request = std::move(wire);
  send(*stream);  // on loopback the connection is up already
  if (stream && !watch(m_epoll.get(), stream->connection.fd(), id,
                       EPOLLIN | EPOLLRDHUP | (stream->request.empty() ? 0U : EPOLLOUT)))
    throw RunError("cannot watch a socket: " + last_error());
  return id;
}

void Streams::send(Stream& stream) {
  while (stream.sent < stream.request.size()) {
    const Transfer transfer = stream.connection.send(std::string_view(stream.request).substr(stream.sent));
    if (transfer.state == blocked) return;
    if (transfer.state != moved && stream.sent == 0) {
      end(stream, Transport::unreachable, "cannot connect: " + cause_of(transfer));
      m_ended.back().is_our_fault = is_shortage(transfer.error);
      return;
    }
    if (transfer.state != moved) break;  // the server may have refused it, and said why
    stream.sent += transfer.size;
  }
  std::string().swap(stream.request);
}

void Streams::receive(Stream& stream, bool is_closing) {
  while (true) {
    const Transfer transfer = stream.connection.receive(m_buffer);
    if (transfer.state == blocked) return;
    // The kernel's clock may be set while we run.
    const double now = now_s();
    stream.read_s = std::clamp(now - transfer.age_s.value_or(0), stream.read_s, now);
    if (transfer.state == closed && stream.parser.ends_here()) return end(stream, Transport::complete, "");
    if (transfer.state != moved) {
      return end(
          stream, Transport::cut,
          fmt::format("the connection was cut {}: {}",
                      stream.parser.status() == 0 ? "with no reply" : "in mid-reply", cause_of(transfer)));
    }
    const auto state = stream.parser.feed({m_buffer.data(), transfer.size});
    if (stream.note_tokens(stream.is_swept && m_holds_off ? std::optional(m_last_sweep_s) : std::nullopt))
      m_last_heard_s = now;
    if (stream.intake == ReadResult::too_large) return end(stream, Transport::too_large, "");
    if (stream.is_over() || state == ResponseParser::State::complete)
      return end(stream, Transport::complete, "");
    if (state == ResponseParser::State::malformed)
      return end(stream, Transport::not_http, "the reply is not HTTP");
    // A short read has emptied the socket, and asking again would double the system calls.
    if (transfer.size < m_buffer.size() && !is_closing && !stream.connection.is_encrypted()) return;
  }
}

void Streams::end(Stream& stream, Transport how, std::string error) {
  const double at_s = how == Transport::complete ? stream.read_s : now_s();
  if (how == Transport::complete) m_last_heard_s = now_s();
  m_ended.push_back(
      {stream.id, stream.opened_s,
       stream.reader.finish({how, stream.parser.status(), std::move(error), at_s - stream.opened_s})});
  m_ended.back().reply.longest_gap_s = stream.longest_gap_s;
  m_streams[static_cast<std::size_t>(stream.id)].reset();
}

void Streams::leave_to_sweeps(Stream& stream) {
  const int fd = stream.connection.fd();
  stream.is_swept = stream.connection.note_arrivals() && watch(m_swept.get(), fd, stream.id, EPOLLIN);
  if (stream.is_swept) watch(m_epoll.get(), fd, stream.id, EPOLLRDHUP, EPOLL_CTL_MOD);
}

void Streams::sweep() {
  const double start_s = now_s();
  std::array<epoll_event, 256> events;
  int found = 0;
  for (int count = events.size(); count == std::ssize(events) && found < m_open; found += count) {
    count = std::max(epoll_wait(m_swept.get(), events.data(), events.size(), 0), 0);
    for (const epoll_event& event : std::span(events.data(), static_cast<std::size_t>(count))) {
      if (const auto& stream = m_streams[static_cast<std::size_t>(event.data.fd)]) receive(*stream, false);
    }
  }
  const bool is_dense = m_holds_off ? found > 0 : start_s - m_last_sweep_s < k_sweep_s;
  m_last_sweep_s = start_s;
  m_has_swept |= is_dense;
  if (std::exchange(m_holds_off, is_dense) != is_dense)
    watch(m_epoll.get(), m_swept.get(), k_sweep, is_dense ? 0U : EPOLLIN, EPOLL_CTL_MOD);
}

// epoll's own limit is in whole milliseconds, too coarse to send on time.
void Streams::set_alarm(double at_s) {
  if (std::exchange(m_alarm_s, at_s) == at_s) return;
  itimerspec when{};
  when.it_value = {static_cast<time_t>(at_s), static_cast<long>(std::fmod(at_s, 1) * 1e9)};
  timerfd_settime(m_alarm.get(), TFD_TIMER_ABSTIME, &when, nullptr);
}

std::vector<StreamEnd> Streams::wait(double until_s) {
  if (m_holds_off) until_s = std::min(until_s, m_last_sweep_s + k_sweep_s);
  const bool blocks = m_ended.empty() && until_s > now_s();
  if (blocks) set_alarm(until_s);
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(m_epoll.get(), events.data(), events.size(), blocks ? -1 : 0);
  bool is_sweep_due = m_holds_off && now_s() >= m_last_sweep_s + k_sweep_s;
  for (const epoll_event& event : std::span(events.data(), static_cast<std::size_t>(std::max(count, 0)))) {
    if (event.data.fd == k_alarm) m_alarm_s = 0;
    is_sweep_due |= event.data.fd == k_sweep;
    if (event.data.fd < 0) continue;
    const auto& stream = m_streams[static_cast<std::size_t>(event.data.fd)];
    if (stream && !stream->request.empty()) send(*stream);
    if (stream && stream->request.empty())
      receive(*stream, (event.events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0);
    if (stream && stream->tokens > 0 && !stream->is_swept && m_may_sweep && m_open >= k_fewest_swept)
      leave_to_sweeps(*stream);
  }
  if (is_sweep_due) sweep();
  for (const auto& it : m_ended) m_free.push_back(it.id);
  m_open -= static_cast<int>(m_ended.size());
  return std::exchange(m_ended, {});
}

void Streams::cancel(Transport how, const Reason& reason) {
  for (const auto& stream : m_streams) {
    if (auto why = stream ? reason(stream->opened_s, stream->last_token_s) : std::nullopt)
      end(*stream, how, std::move(*why));
  }
}

}  // namespace bracket
