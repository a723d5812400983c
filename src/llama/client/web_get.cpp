#include "llama/client/web_get.hpp"

#include <regex>

#include "base/base64.hpp"
#include "base/masking.hpp"
#include "base/os/interrupt.hpp"
#include "base/pauses.hpp"
#include "llama/client/connection.hpp"
#include "llama/client/response_parser.hpp"

namespace bracket {
namespace {

std::string proxy_variable(const Environment& env, std::string name) {
  if (std::string value = variable(env, name); !value.empty()) return value;
  std::ranges::transform(name, name.begin(), [](unsigned char it) { return std::toupper(it); });
  return variable(env, name);
}

std::string percent_decoded(const std::string& text) {
  static const std::regex k_escape("%([0-9a-fA-F]{2})");
  std::string plain;
  std::string rest = text;
  for (std::smatch found; std::regex_search(rest, found, k_escape); rest = found.suffix())
    plain += found.prefix().str() + static_cast<char>(std::stoi(found[1], nullptr, 16));
  return plain + rest;
}

bool is_exempt(const Url& url, const Environment& env) {
  return std::ranges::any_of(split(lower(proxy_variable(env, "no_proxy")), ','), [&](std::string_view it) {
    it = trim(it);
    const std::string name(it.substr(std::min(it.find_first_not_of("*."), it.size())));
    return it == "*" || (!name.empty() && ("." + url.host).ends_with("." + name)) ||
           name == fmt::format("{}:{}", url.host, url.port);
  });
}

// A connection whose calls wait. They throw RunError.
class WebConnection {
 public:
  explicit WebConnection(const Url& url)
      : m_destination(find_destination({url})), m_connection(m_io, m_destination, [] {}) {}

  void begin_tls(const Url& url) { m_connection.begin_tls({{}, url.host, make_tls_context({url})}); }

  void send(std::string_view bytes) {
    while (!bytes.empty()) {
      const Transfer sent = wait_for([&] { return m_connection.send(bytes); });
      if (sent.state == Transfer::State::closed) throw RunError("it has closed the connection");
      bytes.remove_prefix(sent.size);
    }
  }

  void receive(ResponseParser& parser, const std::function<bool()>& has_enough) {
    std::vector<char> buffer(1U << 18U);
    for (auto state = ResponseParser::State::open; state == ResponseParser::State::open && !has_enough();) {
      const Transfer got = wait_for([&] { return m_connection.receive(buffer); });
      if (got.state == Transfer::State::closed && parser.ends_here()) return;
      if (got.state == Transfer::State::closed) throw RunError("the connection was cut");
      state = parser.feed({buffer.data(), got.size});
      if (state == ResponseParser::State::malformed) throw RunError("its reply is not HTTP");
    }
  }

 private:
  Transfer wait_for(const std::function<Transfer()>& call) {
    constexpr double k_silence_s = 30;
    for (const double start_s = awake_s(); !interrupted() && awake_s() < start_s + k_silence_s;) {
      const Transfer done = call();
      if (done.state == Transfer::State::failed)
        throw RunError(done.error ? done.error.message()
                                  : "TLS failed; if its certificate is your company's, set SSL_CERT_FILE");
      if (done.state != Transfer::State::blocked) return done;
      m_io.restart();
      m_io.run_one_for(std::chrono::milliseconds(100));
    }
    throw RunError("it was silent for {:g} s", k_silence_s);
  }

  boost::asio::io_context m_io;
  Destination m_destination;
  Connection m_connection;
};

std::string host_and_port(const Url& url) {
  return split(to_string(url), '/')[2];
}

std::string request_head(const std::string& line, const Url& url,
                         const std::map<std::string, std::string>& headers) {
  const std::string host = host_and_port(url);
  std::string head = fmt::format("{} HTTP/1.1\r\nHost: {}\r\nUser-Agent: llama-bracket\r\n", line,
                                 url.port == (url.tls ? 443 : 80) ? host.substr(0, host.rfind(':')) : host);
  for (const auto& [name, value] : headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

void open_tunnel(WebConnection& connection, const Url& origin,
                 const std::map<std::string, std::string>& login) {
  connection.send(request_head("CONNECT " + host_and_port(origin), origin, login));
  ResponseParser parser([](std::string_view /*body*/) {});
  connection.receive(parser, [&] { return parser.status() != 0; });
  if (parser.status() != 200) throw RunError("the proxy answers HTTP {}", parser.status());
  connection.begin_tls(origin);
}

}  // namespace

std::optional<WebProxy> proxy_for(const Url& url, const Environment& env) {
  std::string name = url.tls ? "https_proxy" : "http_proxy";
  if (proxy_variable(env, name).empty()) name = "all_proxy";
  std::string text = proxy_variable(env, name);
  if (text.empty() || is_exempt(url, env)) return std::nullopt;
  if (lower(text).starts_with("http://")) text.erase(0, text.find("//") + 2);
  if (contains(text, "://"))
    throw InputError("{} names a {} proxy; only one that begins with http:// can be used", name,
                     split(text, ':')[0]);
  const auto at = text.rfind('@');
  const std::string login = at == std::string::npos ? "" : text.substr(0, at);
  keep_secret(login.substr(login.find(':') + 1));
  return WebProxy{parse_url("http://" + text.substr(at + 1)), percent_decoded(login)};
}

HttpResult web_get(const Url& origin, const std::string& path,
                   const std::map<std::string, std::string>& headers, const BodyReader& reader) {
  const auto proxy = proxy_for(origin, current_environment());
  std::map<std::string, std::string> login;
  if (proxy && !proxy->login.empty()) login["Proxy-Authorization"] = "Basic " + to_base64(proxy->login);
  HttpResult result;
  ResponseParser parser([&](std::string_view piece) {
    if (result.transport == Transport::complete && reader(parser.status(), piece, 0) == ReadResult::too_large)
      result.transport = Transport::too_large;
  });
  try {
    WebConnection connection(proxy ? proxy->url : origin);
    if (proxy && origin.tls) open_tunnel(connection, origin, login);
    const bool is_relayed = proxy && !origin.tls;
    auto all = headers;
    if (is_relayed) all.merge(login);
    connection.send(request_head("GET " + (is_relayed ? to_string(origin) : "") + path, origin, all));
    connection.receive(parser, [&] { return result.transport != Transport::complete; });
  } catch (const RunError& error) {
    result.transport = parser.status() == 0 ? Transport::unreachable : Transport::cut;
    result.error = fmt::format("{}{}: {}", origin.host,
                               proxy ? ", through the proxy " + to_string(proxy->url) : "", error.what());
  }
  result.status = parser.status();
  result.headers = parser.headers();
  return result;
}

}  // namespace bracket
