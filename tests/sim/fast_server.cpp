// A stand-in for a server under load: thousands of streams on one thread, each token at a known time.

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <array>
#include <cmath>
#include <deque>
#include <queue>
#include <span>
#include <unordered_map>

#include "base/clock.hpp"
#include "base/os/fd.hpp"
#include "base/os/open_files.hpp"
#include "base/text.hpp"
#include "fast_answers.hpp"

namespace fast {
namespace {

using namespace bracket;

using Id = std::uint64_t;
constexpr Id k_listener = 0;
constexpr Id k_alarm = 1;

struct Client {
  Fd socket;
  std::string request;
  double asked_s = 0;
  std::optional<Speech> speech;
  int said = 0;
};

// Sockets block on writing, so a reader that falls behind holds the server up, as it would a real one.
bool put(const Client& client, std::string_view bytes) {
  return send(client.socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

class Server {
 public:
  explicit Server(const Flags& flags) : m_flags(flags), m_answerer(flags) {
    sockaddr_in address{.sin_family = AF_INET,
                        .sin_port = htons(static_cast<std::uint16_t>(flags.number("--port")))};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    const int on = 1;
    setsockopt(m_listener.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (bind(m_listener.get(), generic, size) != 0 || listen(m_listener.get(), SOMAXCONN) != 0)
      throw std::runtime_error("cannot listen");
    getsockname(m_listener.get(), generic, &size);
    watch(m_listener.get(), k_listener, EPOLLIN);
    watch(m_alarm.get(), k_alarm, EPOLLIN | EPOLLET);
    const std::string launch =
        fmt::format(R"({{"event":"launch","pid":{},"port":{}}})", getpid(), ntohs(address.sin_port));
    m_answerer.journal(launch);
    fmt::print(stderr, "{}\n", launch);
  }

  [[noreturn]] void serve() {
    while (true) {
      std::array<epoll_event, 8> events{};
      const int count = epoll_wait(m_epoll.get(), events.data(), events.size(), -1);
      for (const auto& event : std::span(events.data(), static_cast<std::size_t>(std::max(count, 0)))) {
        if (event.data.u64 == k_listener) admit();
        if (event.data.u64 > k_alarm) read(event.data.u64);
        speak_what_is_due();
      }
      set_alarm();
    }
  }

 private:
  void watch(int fd, Id id, std::uint32_t events) const {
    epoll_event event{.events = events, .data = {.u64 = id}};
    epoll_ctl(m_epoll.get(), EPOLL_CTL_ADD, fd, &event);
  }

  void admit() {
    Fd socket(accept(m_listener.get(), nullptr, nullptr));
    if (!socket) return;
    watch(socket.get(), ++m_last_id, EPOLLIN);
    m_clients[m_last_id].socket = std::move(socket);
    read(m_last_id);
  }

  void read(Id id) {
    const auto found = m_clients.find(id);
    if (found == m_clients.end()) return;
    Client& client = found->second;
    std::array<char, 65536> buffer;
    const ssize_t count = recv(client.socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN)) m_clients.erase(id);
    if (count <= 0) return;
    client.asked_s = now_s();
    const std::string_view request = client.request.append(buffer.data(), static_cast<std::size_t>(count));
    const auto body_at = request.find("\r\n\r\n");
    if (body_at == std::string_view::npos) return;
    const std::string head = lower(request.substr(0, body_at));
    const auto length_at = head.find("content-length:");
    const std::string_view body = request.substr(body_at + 4);
    if (length_at != std::string::npos && body.size() < std::stoul(head.substr(length_at + 15))) return;

    Answer answer = m_answerer.answer(split(head, ' ').at(1), body);
    if (!answer.speech) {
      put(client, answer.whole);
      m_clients.erase(id);
      return;
    }
    client.speech = std::move(answer.speech);
    m_waiting.push_back(id);
    if (client.speech->is_timed && --m_to_gather > 0) return;
    fill_slots(client.asked_s);
  }

  void fill_slots(double at_s) {
    for (; !m_waiting.empty() && m_busy < m_slots; ++m_busy) {
      m_due.emplace(at_s + m_ttft_s, m_waiting.front());
      m_waiting.pop_front();
    }
  }

  // False when the stream is over.
  bool speak(Client& client) {
    const Speech& speech = *client.speech;
    const bool is_first = client.said == 0;
    const int count = std::min(m_per_chunk, speech.tokens - client.said);
    client.said += count;
    const std::string& tokens = m_answerer.tokens(count);
    if (!(is_first ? put(client, speech.opening + tokens) : put(client, tokens))) return false;
    if (client.said < speech.tokens) return true;
    put(client, speech.closing);
    return false;
  }

  void speak_what_is_due() {
    for (const double now = now_s(); !m_due.empty() && m_due.top().first <= now;) {
      const auto [due_s, id] = m_due.top();
      m_due.pop();
      if (const auto client = m_clients.find(id); client != m_clients.end() && speak(client->second)) {
        m_due.emplace(due_s + m_per_chunk * m_step_s, id);
        continue;
      }
      m_clients.erase(id);
      --m_busy;
      fill_slots(now);
    }
  }

  void set_alarm() const {
    if (m_due.empty()) return;
    itimerspec when{};
    when.it_value = {static_cast<time_t>(m_due.top().first),
                     static_cast<long>(std::fmod(m_due.top().first, 1) * 1e9)};
    timerfd_settime(m_alarm.get(), TFD_TIMER_ABSTIME, &when, nullptr);
  }

  using Due = std::pair<double, Id>;

  const Flags& m_flags;
  Answerer m_answerer;
  double m_ttft_s = m_flags.number("--ttft-ms") / 1000;
  double m_step_s = m_flags.number("--step-ms") / 1000;
  int m_slots = std::stoi(m_flags.text("--slots"));
  int m_per_chunk = std::stoi(m_flags.text("--per-chunk"));
  long long m_to_gather = std::stoi(m_flags.text("--gather"));
  Fd m_listener{socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)};
  Fd m_epoll{epoll_create1(0)};
  Fd m_alarm{timerfd_create(CLOCK_MONOTONIC, 0)};
  std::unordered_map<Id, Client> m_clients;
  std::deque<Id> m_waiting;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> m_due;
  Id m_last_id = k_alarm;
  int m_busy = 0;
};

}  // namespace
}  // namespace fast

int main(int argc, char** argv) {
  try {
    fast::Flags flags;
    if (argc % 2 == 0) throw std::invalid_argument("flags come in pairs");
    for (int i = 1; i < argc; i += 2) flags.values.at(argv[i]) = argv[i + 1];
    const bracket::RaisedFileLimit limit;
    fast::Server(flags).serve();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
