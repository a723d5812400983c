#include "flows/recorder/proxy.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <future>
#include <list>

#include "base/os/interrupt.hpp"
#include "base/units.hpp"

namespace bracket {
namespace {

void switch_on(int fd, int level, int option) {
  const int on = 1;
  setsockopt(fd, level, option, &on, sizeof on);
}

}  // namespace

Listener listen_on(const std::string& address) {
  const auto colon = address.rfind(':');
  const std::string port = address.substr(colon + 1);
  std::string host =
      colon == std::string::npos ? "" : replace_all(replace_all(address.substr(0, colon), "[", ""), "]", "");
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  if (port.empty() || port.size() > 5 || port.find_first_not_of("0123456789") != std::string::npos ||
      std::stoi(port) > 65535 || contains(host, "/"))
    throw InputError("--listen '{}' will not do; give a port, like 8081, or HOST:PORT", address);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0)
    throw InputError("--listen '{}': {}; give an address of this machine", address, gai_strerror(error));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  Fd fd(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  switch_on(fd.get(), SOL_SOCKET, SO_REUSEADDR);
  // The port lies at the same place in both families' addresses.
  sockaddr_in6 bound{};
  socklen_t size = sizeof bound;
  if (!fd || bind(fd.get(), found->ai_addr, found->ai_addrlen) != 0 || listen(fd.get(), SOMAXCONN) != 0 ||
      getsockname(fd.get(), reinterpret_cast<sockaddr*>(&bound), &size) != 0)
    throw InputError("--listen '{}': {}; give another port, or an address of this machine", address,
                     last_error());
  return {std::move(fd), {.host = host, .port = ntohs(bound.sin6_port)}};
}

void serve_clients(const Listener& listener, const Upstream& upstream, Recording& recording) {
  std::list<std::future<void>> relays;
  while (!interrupted()) {
    pollfd waiting{listener.socket.get(), POLLIN, 0};
    poll(&waiting, 1, 200);
    Fd client(accept4(listener.socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (client) {
      switch_on(client.get(), IPPROTO_TCP, TCP_NODELAY);
      relays.push_back(
          std::async(std::launch::async, relay, std::move(client), std::cref(upstream), std::ref(recording)));
    } else if (errno == EMFILE || errno == ENFILE) {
      pause_for(0.05);  // the client waits until another has closed
    }
    std::erase_if(relays, [](const auto& it) {
      return it.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
  }
}

}  // namespace bracket
