#include "llama/client/http.hpp"

// Newer versions add "Expect: 100-continue" to large bodies, which costs a second if the server ignores it.
#define CPPHTTPLIB_EXPECT_100_THRESHOLD 0

#include <fmt/format.h>
#include <httplib.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/os/interrupt.hpp"
#include "base/pauses.hpp"
#include "base/units.hpp"
#include "llama/client/patience.hpp"

namespace bracket {
namespace {

constexpr time_t k_connect_s = 5;

// The library reports a timeout, a cut and a cancel alike, and has no deadline, so we keep our own.
class Watchdog {
 public:
  Watchdog(httplib::Client& client, const Timeouts& timeouts)
      : m_client(client), m_timeouts(timeouts), m_deadline(awake_s() + timeouts.first_s) {
    const std::scoped_lock lock(watcher().mutex);
    watcher().requests.push_back(this);
  }
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() {
    const std::scoped_lock lock(watcher().mutex);
    std::erase(watcher().requests, this);
  }

  void note_progress() {
    m_has_begun.store(true, std::memory_order_relaxed);
    m_deadline.store(awake_s() + m_timeouts.silence_s, std::memory_order_relaxed);
  }
  bool has_begun() const { return m_has_begun; }
  bool expired() const { return m_expired; }
  bool was_still_working() const { return m_patience.is_spent(); }

 private:
  void check_deadline(double now) {
    m_expired = m_expired || m_patience.runs_out(now > m_deadline, has_begun());
  }

  // One thread serves all, because a thread for each would cost more than a short request does.
  struct Watcher {
    Watcher() : thread([this] { patrol(); }) {}
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;
    ~Watcher() {
      {
        const std::scoped_lock lock(mutex);
        closed = true;
      }
      wake.notify_one();
      thread.join();
    }

    void patrol() {
      std::unique_lock lock(mutex);
      while (!wake.wait_for(lock, std::chrono::milliseconds(100), [this] { return closed; })) {
        const double now = awake_s();
        for (Watchdog* request : requests) {
          request->check_deadline(now);
          if (request->m_expired || interrupted()) request->m_client.stop();
        }
      }
    }

    std::mutex mutex;
    std::condition_variable wake;
    std::vector<Watchdog*> requests;
    bool closed = false;
    std::thread thread;
  };

  static Watcher& watcher() {
    static Watcher instance;
    return instance;
  }

  httplib::Client& m_client;
  const Timeouts& m_timeouts;
  std::atomic<double> m_deadline;
  std::atomic<bool> m_has_begun = false;
  std::atomic<bool> m_expired = false;
  Patience m_patience{m_timeouts};
};

void configure(httplib::Client& client, const Endpoint& endpoint, const Timeouts& timeouts) {
  const auto backstop_s = static_cast<time_t>(
      std::min(timeouts.first_s + (k_progress_extensions + 1) * (timeouts.silence_s + 60), 2e6));
  client.set_connection_timeout(k_connect_s);
  client.set_read_timeout(backstop_s);
  client.set_write_timeout(backstop_s);
  client.set_tcp_nodelay(true);
  if (!endpoint.url.tls) return;
  client.enable_server_certificate_verification(!endpoint.insecure);
  if (const std::string file = certificate_file(endpoint); !file.empty()) client.set_ca_cert_path(file);
}

std::string connection_problem(httplib::Error error, const Url& url) {
  switch (error) {
    case httplib::Error::SSLServerVerification:
      return "its certificate is not trusted, or is for another name; give --ca-file FILE, or --insecure";
    case httplib::Error::SSLLoadingCerts:
      return "the certificates could not be loaded; give --ca-file a PEM file";
    case httplib::Error::SSLConnection:
      return "the TLS handshake failed; if the server speaks plain HTTP, write http://";
    case httplib::Error::Read:
    case httplib::Error::Write:
      return "the connection was closed with no reply";
    default:
      return fmt::format("cannot connect to {} ({})", to_string(url), httplib::to_string(error));
  }
}

std::string origin_of(Url url) {
  url.base_path.clear();
  return to_string(url);
}

// It holds one of the server's threads, so any other request closes it first.
struct KeptConnection {
  std::string origin;
  double last_used_s = 0;
  std::optional<httplib::Client> client;
};

KeptConnection& kept_connection() {
  thread_local KeptConnection kept;
  return kept;
}

HttpResult send_with(httplib::Client& client, const Endpoint& endpoint, HttpRequest request,
                     const BodyReader& reader) {
  if (!client.is_valid())
    return {.transport = Transport::unreachable,
            .error = origin_of(endpoint.url) + " is not a usable address"};
  configure(client, endpoint, request.timeouts);

  httplib::Request wire;
  wire.method = !request.method.empty() ? request.method : request.body.empty() ? "GET" : "POST";
  wire.path = endpoint.url.base_path + request.path;
  wire.set_header("User-Agent", "llama-bracket");
  wire.set_header("Accept-Encoding", "identity");  // compression would hold tokens back
  if (!request.body.empty()) wire.set_header("Content-Type", "application/json");
  if (!endpoint.api_key.empty()) wire.set_header("Authorization", "Bearer " + endpoint.api_key);
  for (const auto& [name, value] : request.headers) {
    wire.headers.erase(name);
    wire.set_header(name, value);
  }
  wire.body = std::move(request.body);

  HttpResult result;
  ReadResult last = ReadResult::nothing_new;
  Watchdog watchdog(client, request.timeouts);
  const double start = now_s();
  const auto note_head = [&](const httplib::Response& response) {
    result.status = response.status;
    result.content_type = response.get_header_value("Content-Type");
    for (const auto& [name, value] : request.keeps_headers ? response.headers : httplib::Headers())
      result.headers[lower(name)] = value;
    return true;
  };
  wire.response_handler = note_head;
  wire.content_receiver = [&](const char* data, std::size_t size, std::uint64_t /*offset*/,
                              std::uint64_t /*total*/) {
    const double at = now_s();
    last = reader(result.status, {data, size}, at - start);
    if (last == ReadResult::progress) watchdog.note_progress();
    return last != ReadResult::enough && last != ReadResult::too_large;
  };

  httplib::Response response;
  auto error = httplib::Error::Success;
  const bool sent = client.send(wire, response, error);
  result.seconds = now_s() - start;
  // The library calls no handler for a reply that has no body.
  if (sent && result.status == 0) note_head(response);

  // A body with no stated length ends with its connection, so a cancelled one can look complete.
  if (last == ReadResult::enough) return result;
  if (last == ReadResult::too_large) {
    result.transport = Transport::too_large;
  } else if (interrupted()) {
    result.transport = Transport::interrupted;
    result.error = "interrupted";
  } else if (watchdog.expired()) {
    const std::string_view flag = request.timeouts.first_flag;
    result.transport = Transport::silent;
    result.error = watchdog.was_still_working()
                       ? fmt::format("no whole reply after {}, and the server is still busy (--timeout)",
                                     format_seconds(result.seconds))
                   : watchdog.has_begun()
                       ? fmt::format("silent for {} in mid-reply (--timeout)",
                                     format_seconds(request.timeouts.silence_s))
                       : fmt::format("no answer within {}{}", format_seconds(request.timeouts.first_s),
                                     flag.empty() ? "" : fmt::format(" ({})", flag));
  } else if (!sent) {
    result.transport = result.status == 0 ? Transport::unreachable : Transport::cut;
    result.error =
        result.status == 0 ? connection_problem(error, endpoint.url) : "the connection was cut in mid-reply";
  }
  return result;
}

Fetched fetch_with(httplib::Client& client, const Endpoint& endpoint, HttpRequest request,
                   std::size_t limit) {
  Fetched fetched;
  fetched.result = send_with(client, endpoint, std::move(request),
                             [&](int /*status*/, std::string_view piece, double /*at_s*/) {
                               if (fetched.body.size() + piece.size() > limit) return ReadResult::too_large;
                               fetched.body += piece;
                               return ReadResult::nothing_new;  // a trickle must not stretch the wait
                             });
  if (fetched.result.transport == Transport::too_large) {
    fetched.result.error = fmt::format("the reply is over the limit of {} MiB", limit >> 20U);
  }
  return fetched;
}

httplib::Client fresh_client(const Endpoint& endpoint) {
  close_kept_connection();
  return httplib::Client(origin_of(endpoint.url));
}

}  // namespace

HttpResult send_http(const Endpoint& endpoint, HttpRequest request, const BodyReader& reader) {
  httplib::Client client = fresh_client(endpoint);
  return send_with(client, endpoint, std::move(request), reader);
}

Fetched fetch(const Endpoint& endpoint, HttpRequest request, std::size_t limit) {
  httplib::Client client = fresh_client(endpoint);
  return fetch_with(client, endpoint, std::move(request), limit);
}

Fetched fetch_in_run(const Endpoint& endpoint, HttpRequest request, std::size_t limit) {
  constexpr double k_longest_gap_s = 0.1;
  constexpr std::size_t k_largest_small_call = 1U << 16U;
  if (request.body.size() > k_largest_small_call) return fetch(endpoint, std::move(request), limit);
  KeptConnection& kept = kept_connection();
  const std::string origin = origin_of(endpoint.url);
  const bool is_reused = kept.client && kept.origin == origin && now_s() < kept.last_used_s + k_longest_gap_s;
  if (!is_reused) kept.client.emplace(origin).set_keep_alive(true);
  Fetched fetched = fetch_with(*kept.client, endpoint, request, limit);
  kept.origin = origin;
  kept.last_used_s = now_s();
  if (!fetched.ok()) kept.client.reset();
  // A server may close an idle connection whenever it likes.
  return is_reused && fetched.result.transport == Transport::unreachable
             ? fetch(endpoint, std::move(request), limit)
             : fetched;
}

void close_kept_connection() {
  kept_connection().client.reset();
}

}  // namespace bracket
