#include "flows/recorder/proxy.hpp"

#include <future>
#include <list>

#include "base/os/interrupt.hpp"
#include "base/units.hpp"
#include "flows/recorder/relay.hpp"

namespace bracket {
namespace {

Upstream upstream_of(const Endpoint& server) {
  try {
    return {server.url, find_destination(server)};
  } catch (const RunError& error) {
    throw InputError("--server '{}': {}", to_string(server.url), error.what());
  }
}

Url parse_address(const std::string& address) {
  const auto colon = address.rfind(':');
  const std::string port = address.substr(colon + 1);
  std::string host =
      colon == std::string::npos ? "" : replace_all(replace_all(address.substr(0, colon), "[", ""), "]", "");
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  if (port.empty() || port.size() > 5 || port.find_first_not_of("0123456789") != std::string::npos ||
      std::stoi(port) > 65535 || contains(host, "/"))
    throw InputError("--listen '{}' will not do; give a port, like 8081, or HOST:PORT", address);
  return {.host = host, .port = std::stoi(port)};
}

}  // namespace

struct Proxy::Sockets {
  explicit Sockets(const Endpoint& server) : upstream(upstream_of(server)) {}

  // Null after a while with no client.
  std::unique_ptr<AcceptedClient> accept() {
    if (!std::exchange(is_waiting, true))
      acceptor.async_wait(Tcp::acceptor::wait_read, [this](const auto& /*error*/) { is_waiting = false; });
    io.restart();
    io.run_one_for(std::chrono::milliseconds(200));
    if (is_waiting) return nullptr;
    try {
      auto client = std::make_unique<AcceptedClient>();
      acceptor.accept(client->socket);
      return client;
    } catch (const boost::system::system_error&) {
      pause_for(0.05);  // with no descriptor left, the client waits until another has closed
      return nullptr;
    }
  }

  Upstream upstream;
  boost::asio::io_context io;
  Tcp::acceptor acceptor{io};
  bool is_waiting = false;
};

Proxy::Proxy(const std::string& address, const Endpoint& server)
    : m_sockets(std::make_unique<Sockets>(server)), m_url(parse_address(address)) {
  try {
    auto& io = m_sockets->io;
    m_sockets->acceptor =
        Tcp::acceptor(io, *Tcp::resolver(io).resolve(m_url.host, std::to_string(m_url.port)).begin());
    m_sockets->acceptor.non_blocking(true);
    m_url.port = m_sockets->acceptor.local_endpoint().port();
  } catch (const boost::system::system_error& error) {
    throw InputError("--listen '{}': {}; give another port, or an address of this machine", address,
                     error.code().message());
  }
}

Proxy::~Proxy() = default;

void Proxy::serve(Recording& recording) {
  std::list<std::future<void>> relays;
  while (!interrupted()) {
    if (auto client = m_sockets->accept())
      relays.push_back(std::async(std::launch::async, relay, std::move(client),
                                  std::cref(m_sockets->upstream), std::ref(recording)));
    std::erase_if(relays, [](const auto& it) {
      return it.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
  }
}

}  // namespace bracket
