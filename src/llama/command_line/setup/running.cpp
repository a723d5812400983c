#include "llama/command_line/setup/running.hpp"

#include <regex>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/units.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_process.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/setup/follow.hpp"
#include "llama/command_line/setup/running_container.hpp"
#include "llama/command_line/setup/unit.hpp"
#include "llama/command_line/setup/unit_files.hpp"

namespace bracket {
namespace {

struct Listener {
  Pid pid = 0;
  Strings words;
  int port = 0;  // as it is reached from here
  std::optional<RunningContainer> container;
  bool serves_router = false;  // as one of its models
  Pid swapper = 0;             // the llama-swap that has started it
};

Pid ancestor_of(Pid pid, const std::function<bool(Pid)>& is_wanted) {
  Pid parent = status_of(pid).parent;
  while (parent > 1 && !is_wanted(parent)) parent = status_of(parent).parent;
  return parent > 1 ? parent : 0;
}

bool is_llama_swap(Pid pid) {
  return status_of(pid).name.starts_with("llama-swap");
}

// Another user's sockets cannot be seen. 0 stands for a Unix socket.
int port_of(Pid pid, const Strings& words) {
  if (flag_value(words, {"--host"}).value_or("").ends_with(".sock")) return 0;
  const auto ports = ports_of(pid);
  const auto asked =
      to_number(flag_value(words, {"--port"})
                    .value_or(variable(environment_of(assignments_of(pid)), "LLAMA_ARG_PORT")));
  const int port = asked > 0 && asked < 65536 ? static_cast<int>(*asked) : 8080;
  return ports.empty() || has(ports, port) ? port : ports[0];
}

std::vector<Listener> find_listeners(const Environment& outer) {
  const auto pids = server_processes();
  return mapped(pids, [&](Pid pid) {
    Listener it{pid, server_words_of(pid)};
    it.port = port_of(pid, it.words);
    it.container = container_of(pid, outer);
    if (it.container) it.port = it.container->published_port(it.port);
    it.serves_router = has(pids, status_of(pid).parent);
    it.swapper = ancestor_of(pid, is_llama_swap);
    return it;
  });
}

// We run its program as ourselves, perhaps as root. So another person's must be asked for by its port.
bool is_ours(const Listener& listener) {
  constexpr int k_first_person = 1000;
  const std::string owner = split(status_field(listener.pid, "Uid"), '\t')[0];
  return listener.container || to_number(owner) < k_first_person || owner == std::to_string(own_user_id()) ||
         owner == variable(current_environment(), "SUDO_UID");
}

std::string model_of(const Strings& words) {
  if (has_flag(words, {"--models-dir", "--models-preset"})) return "a router";
  return base_name(flag_value(words, {"-m", "--model", "-hf", "--hf-repo"}).value_or(base_name(words[0])));
}

std::string listed(const std::vector<Listener>& listeners) {
  return join(mapped(listeners,
                     [](const Listener& it) {
                       return fmt::format("{}:{} ({})", k_running, it.port, model_of(it.words));
                     }),
              ", ");
}

[[noreturn]] void refuse_none(const std::vector<Listener>& all, std::optional<int> port) {
  for (const Pid pid : filtered(all_processes(), is_llama_swap)) {
    const std::string file = flag_value(words_of(pid), {"-config", "--config"}).value_or("config.yaml");
    if (all.empty() || has(ports_of(pid), port))
      throw InputError(
          "llama-swap has no llama-server loaded just now; send it a request, or try all its models with "
          "--llama-swap {}",
          shell_quote((fs::path(folder_of(pid)) / file).lexically_normal().string()));
  }
  if (all.empty())
    throw InputError(
        "no llama-server is running on this machine; start yours, or give its build, unit or script");
  if (!port)
    throw InputError("only other users' servers are running; to run one's program as yourself, name {}",
                     listed(all));
  throw InputError("no llama-server listens on port {}; there is {}", port.value_or(0), listed(all));
}

Listener choose_listener(const std::string& side, const Environment& outer) {
  std::optional<int> port;
  if (side != k_running)
    port = parse_count("the port in running:PORT", side.substr(k_running.size() + 1), 0, 65535);
  const auto all = find_listeners(outer);
  auto found = filtered(
      all, [&](const Listener& it) { return port ? it.port == port : !it.serves_router && is_ours(it); });
  if (found.empty())
    found =
        filtered(all, [&](const Listener& it) { return it.swapper != 0 && has(ports_of(it.swapper), port); });
  if (found.empty()) refuse_none(all, port);
  if (found.size() > 1)
    throw InputError("{} llama-servers are running; name one of {}", found.size(), listed(found));
  return found[0];
}

// A service may have a /tmp of its own, and a sandbox any mounts.
void move_into_sight(Pid pid, ServerProcess& process) {
  const auto seen_here = [&](const std::string& path) {
    const std::string there = (fs::path(process.folder) / path).lexically_normal();
    const std::string here = path_from_here(pid, there);
    if (here.empty() && is_file(process_file(pid, "root" + there)))
      throw InputError(
          "it reads '{}', which lies in a container or a sandbox and cannot be seen from here; give its "
          "command line, or its URL",
          path);
    return here.empty() || here == there ? path : here;
  };
  move_paths(process.words, process.env, seen_here);
  process.folder = path_from_here(pid, process.folder);
}

// Of another user's process only the words can be read, but its unit tells the rest.
PastedCommand command_by_unit(const Listener& listener, const Environment& outer) {
  static const std::regex k_service(R"(/([^/\n]+\.service)\n)");
  const std::string groups = read_file(process_file(listener.pid, "cgroup"), 1U << 16U).value_or("");
  std::smatch found;
  const std::string unit = std::regex_search(groups, found, k_service) ? installed_unit(found[1], outer) : "";
  if (!unit.empty()) {
    PastedCommand command = followed(read_unit(setup_text(unit_file_for(unit)), unit, outer), outer);
    const auto index = server_index(command.words);
    if (index && std::equal(command.words.begin() + static_cast<std::ptrdiff_t>(*index) + 1,
                            command.words.end(), listener.words.begin() + 1, listener.words.end())) {
      command.notes.push_back(fmt::format("it is another user's, so its variables were read from {}", unit));
      return command;
    }
  }
  throw InputError(
      "the server on port {} is another user's, so its variables cannot be read; run llama-bracket as that "
      "user or with sudo, or give its unit, script or command line",
      listener.port);
}

PastedCommand command_of_listener(const Listener& listener, const Environment& outer) {
  const Pid pid = listener.pid;
  ServerProcess process{listener.words, environment_of(assignments_of(pid)), folder_of(pid),
                        placement_of(pid)};
  if (listener.container) return listener.container->command_for(process);
  if (is_in_container(pid))
    throw InputError(
        "the server on port {} runs in a container that `docker inspect` and `podman inspect` do not show; "
        "run llama-bracket as the user who started it, or give its compose file or its URL",
        listener.port);
  if (program_of(pid).empty()) return command_by_unit(listener, outer);
  move_into_sight(pid, process);
  // A policy may have been set by other means.
  if (const auto tool = std::ranges::find(process.placement, "numactl");
      tool != process.placement.end() && !find_on_path("numactl", variable(outer, "PATH")))
    throw InputError("it has the memory policy {}, which needs numactl; install that", tool[1]);
  return command_of(process, outer);
}

}  // namespace

bool names_running_server(std::string_view side) {
  return side == k_running || side.starts_with(fmt::format("{}:", k_running));
}

// It is read once, so that every model and every side of a run get the same.
RunningServer read_running_server(const std::string& side, const Environment& outer) {
  static std::map<std::string, RunningServer> servers;
  if (servers.contains(side)) return servers.at(side);
  const Listener listener = choose_listener(side, outer);
  RunningServer server{command_of_listener(listener, outer),
                       {listener.pid, status_of(listener.pid).started, listener.port}};
  server.command.source = side;
  server.command.notes.push_back(fmt::format(
      "is a copy of your server on {} (process {})",
      listener.port == 0 ? "a Unix socket" : fmt::format("port {}", listener.port), listener.pid));
  return servers[side] = std::move(server);
}

}  // namespace bracket
