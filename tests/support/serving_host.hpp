#pragma once

#include <csignal>

#include "support/tool.hpp"

namespace bracket::test {

// A machine with servers that the user has started.
struct ServingHost : Workspace {
  ServingHost() = default;
  ServingHost(const ServingHost&) = delete;
  ServingHost& operator=(const ServingHost&) = delete;
  ~ServingHost() {
    for (const pid_t pid : servers) kill(pid, SIGTERM);
  }

  static std::string free_port() { return split(RunningSim(Workspace(), {}).address, ':')[1]; }

  // `command` gets --port. Gives the side.
  std::string serve(const std::string& command) {
    const std::string port = free_port();
    servers.push_back(
        std::stoi(shell(fmt::format("({} --port {}) >live.log 2>&1 & echo $!", command, port)).out));
    REQUIRE(eventually([&] { return shell("curl -sf 127.0.0.1:" + port + "/health").code == 0; }));
    return "running:" + port;
  }

  std::vector<pid_t> servers;
};

}  // namespace bracket::test
