#include "llama/client/streams.hpp"

#include "base/clock.hpp"
#include "base/text.hpp"
#include "llama/client/connection.hpp"
#include "llama/client/http.hpp"
#include "llama/client/response_parser.hpp"

// After connection.hpp, which has what Boost forgets to include.
#include <boost/asio/steady_timer.hpp>

namespace bracket {
namespace {

using enum Transfer::State;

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

std::string cause_of(const Transfer& transfer) {
  return transfer.state == closed ? "closed by the server"
         : transfer.error         ? transfer.error.message()
                                  : "TLS failed";
}

bool is_shortage(const std::error_code& error) {
  using enum std::errc;
  return error == too_many_files_open || error == too_many_files_open_in_system ||
         error == address_not_available || error == no_buffer_space || error == not_enough_memory;
}

}  // namespace

struct Streams::Network {
  explicit Network(const Endpoint& endpoint) : destination(find_destination(endpoint)) {}

  // Runs the handlers that are due, waiting for one until `until_s`. Asio's own limit is in whole
  // milliseconds, too coarse to send on time, so it takes a timer.
  void run(double until_s) {
    io.restart();
    if (until_s > now_s()) {
      if (std::exchange(alarm_s, until_s) != until_s) set_alarm();
      io.run_one();
    }
    io.poll();
  }

  void set_alarm() {
    using Clock = std::chrono::steady_clock;
    alarm.expires_at(
        Clock::time_point(std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(alarm_s))));
    alarm.async_wait([this](const boost::system::error_code& was_moved) {
      if (!was_moved) alarm_s = 0;
    });
  }

  Destination destination;
  boost::asio::io_context io{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE};  // one thread, so no locks
  boost::asio::steady_timer alarm{io};
  double alarm_s = 0;
};

struct Streams::Stream {
  Stream(Streams& all, int number, int max_tokens, ReplyDetail wanted)
      : id(number),
        connection(all.m_network->io, all.m_network->destination,
                   [&all, number] { all.m_woken.push_back(number); }),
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
      m_network(std::make_unique<Network>(endpoint)),
      m_base_path(endpoint.url.base_path),
      m_headers(common_headers(endpoint)),
      m_buffer(64U << 10U),
      m_last_heard_s(now_s()) {
  close_kept_connection();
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
      std::make_unique<Stream>(*this, id, request.max_tokens, wanted);
  stream->request = std::move(wire);
  send(*stream);  // it may have failed already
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
  stream.connection.await_bytes();
}

bool Streams::receive(Stream& stream) {
  for (bool has_read = false;; has_read = true) {
    const Transfer transfer = stream.connection.receive(m_buffer);
    if (transfer.state == blocked) return has_read;
    if (!take(stream, transfer)) return true;
    // A short read has emptied the socket, and asking again would double the system calls.
    if (transfer.size < m_buffer.size() && !stream.connection.is_encrypted()) {
      stream.connection.await_bytes();
      return true;
    }
  }
}

bool Streams::take(Stream& stream, const Transfer& transfer) {
  const auto over = [&](Transport how, std::string error) {
    end(stream, how, std::move(error));
    return false;
  };
  // The kernel's clock may be set while we run.
  const double now = now_s();
  stream.read_s = std::clamp(now - transfer.age_s.value_or(0), stream.read_s, now);
  if (transfer.state == closed && stream.parser.ends_here()) return over(Transport::complete, "");
  if (transfer.state != moved) {
    return over(Transport::cut, fmt::format("the connection was cut {}: {}",
                                            stream.parser.status() == 0 ? "with no reply" : "in mid-reply",
                                            cause_of(transfer)));
  }
  const auto state = stream.parser.feed({m_buffer.data(), transfer.size});
  if (stream.note_tokens(stream.is_swept && m_holds_off ? std::optional(m_last_sweep_s) : std::nullopt))
    m_last_heard_s = now;
  if (stream.intake == ReadResult::too_large) return over(Transport::too_large, "");
  if (stream.is_over() || state == ResponseParser::State::complete) return over(Transport::complete, "");
  if (state == ResponseParser::State::malformed) return over(Transport::not_http, "the reply is not HTTP");
  return true;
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

void Streams::attend(int id) {
  const auto& stream = m_streams[static_cast<std::size_t>(id)];
  if (!stream) return;
  if (!stream->request.empty()) return send(*stream);
  const bool could_be_swept = stream->is_swept;
  receive(*stream);
  if (could_be_swept && !m_holds_off) {
    // Two such wakes within a sweep's time show that tokens come thick and fast.
    const double before_s = std::exchange(m_last_sweep_s, now_s());
    hold_off(m_last_sweep_s - before_s < k_sweep_s);
  }
  if (!stream || stream->tokens == 0 || stream->is_swept || !m_may_sweep || m_open < k_fewest_swept) return;
  stream->is_swept = stream->connection.note_arrivals();
  if (stream->is_swept && m_holds_off) stream->connection.hold_wakes(true);
}

void Streams::sweep() {
  const double start_s = now_s();
  bool has_found = false;
  for (const auto& stream : m_streams) has_found |= stream && stream->is_swept && receive(*stream);
  m_last_sweep_s = start_s;
  hold_off(has_found);
}

void Streams::hold_off(bool holds) {
  m_has_swept |= holds;
  if (std::exchange(m_holds_off, holds) == holds) return;
  for (const auto& stream : m_streams) {
    if (stream && stream->is_swept) stream->connection.hold_wakes(holds);
  }
}

std::vector<StreamEnd> Streams::wait(double until_s) {
  if (m_holds_off) until_s = std::min(until_s, m_last_sweep_s + k_sweep_s);
  m_network->run(m_ended.empty() ? until_s : 0);
  for (const int id : m_woken) attend(id);
  m_woken.clear();
  if (m_holds_off && now_s() >= m_last_sweep_s + k_sweep_s) sweep();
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
