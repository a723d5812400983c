#include "llama/command_line/setup/container.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/read_command.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/setup/variable_file.hpp"
#include "llama/command_line/variables.hpp"

namespace bracket {
namespace {

constexpr const char* k_container_name = "llama-bracket-${PORT}";

bool is_engine_switch(const std::string& option) {
  return option.find_first_not_of("ditPq", 1) == std::string::npos ||
         is_one_of(option, {"--rm", "--rmi", "--init", "--privileged", "--read-only", "--detach",
                            "--interactive", "--tty", "--replace", "--no-healthcheck", "--publish-all",
                            "--sig-proxy", "--oom-kill-disable", "--quiet", "--no-hosts", "--env-host"});
}

std::string long_engine_option(const std::string& option) {
  static const std::map<std::string, std::string> k_long = {
      {"-e", "--env"}, {"-v", "--volume"}, {"-p", "--publish"}, {"-w", "--workdir"}, {"--net", "--network"}};
  return k_long.contains(option) ? k_long.at(option) : option;
}

// These would tie our container to the user's own, or keep it from ending with its client.
bool is_left_out(const std::string& option) {
  return option.find_first_not_of("ditPq", 1) == std::string::npos || option.starts_with("--health-") ||
         option.starts_with("--log-") ||
         is_one_of(option,
                   {"--rm",          "--rmi",     "--detach", "--interactive",   "--tty",     "--replace",
                    "--publish-all", "--publish", "--name",   "--restart",       "--cidfile", "--sdnotify",
                    "--cgroups",     "--pod",     "--ip",     "--network-alias", "--label",   "-l",
                    "--sig-proxy",   "--pull"});
}

std::string across(const std::vector<Mount>& mounts, const std::string& path, std::string Mount::*from,
                   std::string Mount::*to) {
  const Mount* best = nullptr;
  for (const Mount& it : mounts) {
    const bool holds = (path + "/").starts_with(it.*from + "/");
    if (holds && (best == nullptr || (it.*from).size() > (best->*from).size())) best = &it;
  }
  return best == nullptr ? "" : best->*to + path.substr((best->*from).size());
}

void note_mount(Container& container, Strings& option, const std::string& folder) {
  Mount mount;
  if (option[0] == "--volume" && contains(option[1], ":")) {
    if (option[1].starts_with('.'))
      option[1] = (fs::absolute(fs::path(folder) / option[1])).lexically_normal();
    mount = {split(option[1], ':')[0], split(option[1], ':')[1]};
  }
  for (const auto& field : option[0] == "--mount" ? split(option[1], ',') : Strings()) {
    const std::string key = field.substr(0, field.find('='));
    if (is_one_of(key, {"source", "src"})) mount.host = field.substr(field.find('=') + 1);
    if (is_one_of(key, {"target", "destination", "dst"})) mount.inside = field.substr(field.find('=') + 1);
  }
  const auto tidy = [](const std::string& path) {
    return (fs::path(path) / "").lexically_normal().parent_path().string();
  };
  if (mount.host.starts_with('/')) container.mounts.push_back({tidy(mount.host), tidy(mount.inside)});
}

// Those that mean the same to a server on this machine.
bool is_servers_variable(const std::string& name) {
  return name == "HF_TOKEN" || name == "LLAMA_API_KEY" ||
         (bears_on_server(name) && !name.starts_with("LD_") && name != "LLAMA_CACHE");
}

}  // namespace

bool is_box_program(const std::string& program) {
  return is_one_of(base_name(program),
                   {"toolbox", "distrobox", "distrobox-enter", "distrobox-host-exec", "flatpak-spawn"});
}

bool runs_compose(const Strings& words) {
  const auto engine = engine_index(words);
  return engine && (words[*engine].ends_with("-compose") ||
                    (*engine + 1 < words.size() && words[*engine + 1] == "compose"));
}

std::optional<ContainerRun> read_container_run(const Strings& words) {
  auto next = std::ranges::find(words, "run");
  if (!engine_index(words) || runs_compose(words) || next == words.end()) return std::nullopt;
  ContainerRun run{{words.begin(), ++next}};
  for (; next != words.end() && next->starts_with('-'); ++next) {
    const bool is_long = next->starts_with("--");
    const std::string name = is_long                   ? next->substr(0, next->find('='))
                             : is_engine_switch(*next) ? *next
                                                       : next->substr(0, 2);
    Strings option = {long_engine_option(name)};
    if (name != *next)
      option.push_back(next->substr(name.size() + ((*next)[name.size()] == '=' ? 1 : 0)));
    else if (!is_engine_switch(name) && next + 1 != words.end())
      option.push_back(*++next);
    if (name == "--entrypoint")
      run.command = {option.back()};
    else
      run.options.push_back(std::move(option));
  }
  if (next == words.end()) return std::nullopt;
  run.sets_entry_point = !run.command.empty();
  run.image = *next;
  run.command.insert(run.command.end(), next + 1, words.end());
  return run;
}

std::string Container::on_host(const std::string& path) const {
  const std::string moved =
      across(mounts, (fs::path(folder) / path).lexically_normal(), &Mount::inside, &Mount::host);
  return moved.empty() ? path : moved;
}

std::string Container::inside(const std::string& path) const {
  const std::string moved = across(mounts, path, &Mount::host, &Mount::inside);
  return moved.empty() ? path : moved;
}

void Container::move_to_host(Strings& args, Environment& env) const {
  move_paths(args, env, [this](const std::string& it) { return on_host(it); });
}

Container take_container(ContainerRun run, PastedCommand& server, const Environment& outer) {
  Container container{
      .launcher = run.engine, .stop = {run.engine.begin(), run.engine.end() - 1}, .image = run.image};
  if (container.stop.back() == "container") container.stop.pop_back();
  append(container.stop, {"stop", "-t", "5", k_container_name});
  append(container.launcher, {"--rm", "--name", k_container_name});
  Environment known = std::exchange(server.env, {});
  known.insert(outer.begin(), outer.end());
  Environment env;
  Environment from_files;
  Strings published;
  bool shares_network = false;
  for (Strings& option : run.options) {
    const std::string& value = option.back();
    const bool is_network = option[0] == "--network";
    shares_network |= is_network && value == "host";
    if (is_network && (value == "host" || value == "none" || value.starts_with("container:"))) continue;
    if (option[0] == "--publish") published.push_back(split(split(value, ':').back(), '/')[0]);
    if (option[0] == "--workdir") container.folder = value;
    if (option.size() == 2) note_mount(container, option, server.folder);
    for (const auto& [name, text] :
         option[0] == "--env-file"
             ? read_variable_file(fs::path(server.folder) / value, VariableSyntax::docker, known)
             : Environment())
      from_files[name] = text;
    if (option[0] == "--env" && (contains(value, "=") || known.contains(value)))
      assign(env, contains(value, "=") ? value : value + "=" + known.at(value));
    else if (!option[0].starts_with("--env") && !is_left_out(option[0]))
      append(container.launcher,
             option.size() == 2 && is_engine_switch(option[0]) ? Strings{join(option, "=")} : option);
  }
  env.merge(from_files);
  for (const auto& [name, value] : env) {
    if (is_servers_variable(name))
      server.env[name] = value;
    else
      append(container.launcher, {"--env", fmt::format("{}={}", name, value)});
  }

  // The `full` images take the tool to run as their first flag.
  const auto flags = std::ranges::find_if(
      run.command, [](const auto& it) { return looks_like_flag(it) && it != "--server"; });
  container.program.assign(run.command.begin(), flags);
  container.takes_flags = !run.command.empty();
  server.words.assign(flags, run.command.end());
  if (run.sets_entry_point) {
    append(container.launcher, {"--entrypoint", container.program[0]});
    container.program.erase(container.program.begin());
  }
  const std::string own_port = flag_value(server.words, {"--port"}).value_or(variable(env, "LLAMA_ARG_PORT"));
  container.port = !own_port.empty() ? own_port : published.size() == 1 ? published[0] : "8080";
  if (shares_network) container.port.clear();
  append(container.launcher, shares_network ? Strings{"--network", "host"}
                                            : Strings{"-p", "127.0.0.1:${PORT}:" + container.port});
  container.move_to_host(server.words, server.env);
  server.folder.clear();
  return container;
}

Container take_box(PastedCommand& server) {
  Strings& words = server.words;
  const auto index = server_index(words);
  if (!index)
    throw InputError("no llama-server follows {}; name it there, or give a url and a stop command",
                     base_name(words[0]));
  const auto program = words.begin() + static_cast<std::ptrdiff_t>(*index);
  const auto flags = std::find_if(program, words.end(), looks_like_flag);
  const auto inner = std::find_if(words.begin(), program, is_prefix_program);
  Container container{.launcher = {words.begin(), inner}, .program = {inner, flags}};
  // The port is ours alone, and the brackets keep the pattern from matching itself.
  container.stop = container.launcher;
  append(container.stop, {"pkill", "-KILL", "-f", "[-]-host.127.0.0.1.--port.${PORT}"});
  words.erase(words.begin(), flags);
  return container;
}

Command in_container(const Container& container, const Command& server, const std::string& model,
                     const Environment& outer) {
  const bool is_box = container.image.empty();
  if (!is_box && !server.wrapper.empty())
    throw InputError("a prefix would apply to the container's engine, not to the server; remove it");
  Strings words = container.launcher;
  Strings args = server.args;
  Environment env = server.env;
  const Strings address = {"--host", container.port.empty() ? "127.0.0.1" : "0.0.0.0", "--port",
                           container.port.empty() ? std::string(k_port_placeholder) : container.port};
  if (container.takes_flags || !args.empty()) {
    args.insert(args.begin(), address.begin(), address.end());
    if (!model.empty()) args.insert(args.begin(), {"-m", model});
  } else {
    env.insert({{"LLAMA_ARG_HOST", address[1]}, {"LLAMA_ARG_PORT", address[3]}});
    if (!model.empty()) env["LLAMA_ARG_MODEL"] = model;
  }
  move_paths(args, env, [&](const std::string& path) {
    // The folder, for the other parts of a split model.
    if (const std::string folder = fs::path(path).parent_path();
        !is_box && path.starts_with('/') && is_file(path) &&
        across(container.mounts, path, &Mount::host, &Mount::inside).empty() &&
        container.on_host(path) == path && !contains(join(words, " "), ":" + folder))
      append(words, {"--volume", folder + ":" + folder + ":ro"});
    return container.inside(path);
  });
  // The user's own server may have the same volume.
  if (const auto flag = std::ranges::find(args, "--slot-save-path"); !is_box && args.end() - flag > 1)
    flag[1] = "/tmp/";
  if (is_box && !env.empty()) words.emplace_back("env");
  for (const auto& assignment : assignments(env))
    append(words, is_box ? Strings{assignment} : Strings{"--env", assignment});
  append(words, is_box ? server.wrapper : Strings{container.image});
  // The official server images have it as their entry point already.
  const bool names_entry_point = !is_box && contains(container.image, "llama.cpp:server") &&
                                 !has(words, "--entrypoint") && container.program.size() == 1 &&
                                 base_name(container.program[0]) == "llama-server";
  if (!names_entry_point) append(words, container.program);
  append(words, args);
  Command command{.folder = server.folder,
                  .program = resolve_program(words[0], server.folder, outer),
                  .args = {words.begin() + 1, words.end()},
                  .wrapping = Wrapping::other,
                  .address = "http://127.0.0.1:${PORT}",
                  .stop = server.stop.empty() ? container.stop : server.stop,
                  .mtp_depth = server.mtp_depth,
                  .tries_drafters = server.tries_drafters};
  if (server.stop.empty()) command.stop[0] = command.program;
  return command;
}

}  // namespace bracket
