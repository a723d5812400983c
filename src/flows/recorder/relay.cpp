#include "flows/recorder/relay.hpp"

#include "base/json.hpp"
#include "base/os/interrupt.hpp"
#include "flows/recorder/tap.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_longest_head = 64U << 10U;
constexpr std::chrono::milliseconds k_interrupt_poll(200);

using enum Transfer::State;

std::string head_for(const Url& url, std::string_view head) {
  const std::string origin = to_string({url.tls, url.host, url.port, ""});
  std::string changed(head);
  if (const auto at = lower(head).find("\r\nhost:"); at != std::string::npos)
    changed.replace(at + 7, head.find("\r\n", at + 2) - at - 7, " " + origin.substr(origin.find("//") + 2));
  return changed.insert(changed.find(' ') + 1, url.base_path);
}

class Relay {
 public:
  Relay(AcceptedClient& client, const Upstream& upstream, Recording& recording)
      : m_io(client.io),
        m_client(std::move(client.socket), [this] { m_is_woken = true; }),
        m_upstream(upstream),
        m_recording(recording) {}

  void run() {
    while (!interrupted()) {
      if (m_server && !pass_response()) break;
      if (!m_has_client_ended && !pass_request()) {
        // A client that has only closed its sending half still waits for the reply. The server decides.
        if (!m_server || m_server->is_encrypted() || !m_has_client_ended) break;
        m_server->end_sending();
      }
      // A wake that came while we waited to send has not been attended to.
      if (!m_is_woken) wait();
      m_is_woken = false;
    }
    if (m_tap) m_tap->end_response();
  }

 private:
  void wait() {
    m_io.restart();
    m_io.run_one_for(k_interrupt_poll);
  }

  // It is opened for the first request and no sooner, since a server closes an idle connection.
  Connection& server() {
    if (m_server) return *m_server;
    return m_server.emplace(m_io, m_upstream.destination, [this] { m_is_woken = true; });
  }

  // False when the other end is gone.
  bool send_whole(Connection& connection, std::string_view bytes) {
    while (!bytes.empty() && !interrupted()) {
      const Transfer sent = connection.send(bytes);
      if (sent.state == closed || sent.state == failed) return false;
      bytes.remove_prefix(sent.size);
      if (sent.state == blocked) wait();
    }
    return bytes.empty();
  }

  // These give false when that direction is over.
  bool pass_response() {
    for (;;) {
      const Transfer got = server().receive(m_buffer);
      if (got.state == blocked) return true;
      if (got.state != moved && !m_has_server_spoken)
        refuse(502, "llama-bracket record got no answer from " + to_string(m_upstream.url));
      const std::string_view bytes(m_buffer.data(), got.size);
      if (got.state != moved || !send_whole(m_client, bytes)) return false;
      m_has_server_spoken = true;
      if (m_tap) m_tap->read_response(bytes);
    }
  }

  bool pass_request() {
    const Transfer got = m_client.receive(m_buffer);
    m_has_client_ended = got.state == closed;
    if (got.state != moved) return got.state == blocked;
    m_is_woken = true;  // there may be more
    m_unread.append(m_buffer.data(), got.size);
    for (std::size_t before = 0;
         !m_unread.empty() && std::exchange(before, m_unread.size()) != m_unread.size();) {
      if (pass_part()) continue;
      refuse(400, "llama-bracket record takes plain HTTP/1.1");
      return false;
    }
    return true;
  }

  // What there is of one request. False when it is not HTTP.
  bool pass_part() {
    // A failure to send shows as the server's answer, or as its closing.
    if (m_is_upgraded) return send_whole(server(), std::exchange(m_unread, ""));
    std::string bytes;
    if (!m_tap || m_tap->request().is_done()) {
      const auto end = m_unread.find("\r\n\r\n");
      if (end == std::string::npos)
        return m_unread.size() < k_longest_head && m_unread[0] != '\x16';  // TLS begins so
      if (m_tap) m_tap->end_response();
      const std::string_view head = std::string_view(m_unread).substr(0, end + 4);
      if (m_tap.emplace(head, m_recording).request().is_malformed()) return false;
      bytes = head_for(m_upstream.url, head);
      m_unread.erase(0, head.size());
    }
    RequestParser& request = m_tap->request();
    const std::size_t taken = request.feed(m_unread);
    send_whole(server(), bytes.append(m_unread, 0, taken));
    m_unread.erase(0, taken);
    if (request.is_done()) m_tap->end_request();
    m_is_upgraded = request.is_done() && lower(request.header("Upgrade")) == "websocket";
    return !request.is_malformed();
  }

  void refuse(int status, const std::string& why) {
    const std::string body = to_text({{"error", {{"code", status}, {"message", why}}}});
    send_whole(m_client,
               fmt::format("HTTP/1.1 {} {}\r\nContent-Type: application/json\r\nContent-Length: "
                           "{}\r\nConnection: close\r\n\r\n{}",
                           status, status == 502 ? "Bad Gateway" : "Bad Request", body.size(), body));
  }

  boost::asio::io_context& m_io;
  bool m_is_woken = false;
  Connection m_client;
  const Upstream& m_upstream;
  std::optional<Connection> m_server;
  Recording& m_recording;
  std::optional<Tap> m_tap;  // of the latest request
  std::string m_unread;
  std::array<char, 1U << 16U> m_buffer{};
  bool m_is_upgraded = false;
  bool m_has_server_spoken = false;
  bool m_has_client_ended = false;
};

}  // namespace

void relay(std::unique_ptr<AcceptedClient> client, const Upstream& upstream, Recording& recording) {
  Relay(*client, upstream, recording).run();
}

}  // namespace bracket
