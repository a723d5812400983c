#include "llama/command_line/setup/running_container.hpp"

#include <regex>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/units.hpp"
#include "llama/command_line/setup/ask_tool.hpp"
#include "llama/command_line/setup/container.hpp"
#include "llama/command_line/variables.hpp"

namespace bracket {
namespace {

// Its cgroup is named after it. Where cgroups are off, so is the folder from which its /etc/hostname comes.
std::string container_id_of(Pid pid) {
  static const std::regex k_in_group("(?:docker|libpod|default)[-/]([0-9a-f]{64})");
  static const std::regex k_in_mount("containers/([0-9a-f]{64})/\\S* /etc/(?:hostname|hosts) ");
  for (const auto& [file, form] : {std::pair("cgroup", &k_in_group), {"mountinfo", &k_in_mount}}) {
    const std::string text = read_file(process_file(pid, file), 1U << 20U).value_or("");
    if (std::smatch found; std::regex_search(text, found, *form)) return found[1];
  }
  return "";
}

Json described(const Strings& question, const Environment& outer) {
  const ToolAnswer answer = ask_tool(question, outer);
  const Json list = parse_json(answer.ok ? answer.text : "").value_or(Json());
  return list.is_array() && !list.empty() ? list[0] : Json();
}

Strings texts_in(const Json& list) {
  Strings texts;
  for (const Json& it : list) {
    if (it.is_string() && !it.get<std::string>().empty()) texts.push_back(it.get<std::string>());
    if (it.is_number_integer() && it > 0) texts.push_back(to_text(it));
  }
  return texts;
}

void add_devices(Strings& words, const Json& host) {
  for (const Json& it : member(host, "Devices"))
    append(words, {"--device", string_at(it, "PathOnHost") + ":" + string_at(it, "PathInContainer")});
  for (const Json& it : member(host, "DeviceRequests")) {
    const Strings ids = texts_in(member(it, "DeviceIDs"));
    const Strings count = texts_in(member(it, "Count"));
    if (string_at(it, "Driver") == "cdi") {
      for (const auto& id : ids) append(words, {"--device", id});
    } else {
      append(words, {"--gpus", !ids.empty()    ? "\"device=" + join(ids, ",") + "\""
                               : count.empty() ? "all"
                                               : count[0]});
    }
  }
}

// Those that decide what the server can see and use.
Strings run_options(const Json& container) {
  const Json& host = member(container, "HostConfig");
  Strings words;
  for (const Json& it : member(container, "Mounts")) {
    const std::string source = string_at(it, string_at(it, "Type") == "volume" ? "Name" : "Source");
    if (string_at(it, "Type") != "tmpfs")
      append(words, {"--volume",
                     source + ":" + string_at(it, "Destination") + (member(it, "RW") == false ? ":ro" : "")});
  }
  add_devices(words, host);
  for (const auto& [key, option] : {std::pair("GroupAdd", "--group-add"),
                                    {"CapAdd", "--cap-add"},
                                    {"SecurityOpt", "--security-opt"},
                                    {"Memory", "--memory"},
                                    {"CpusetCpus", "--cpuset-cpus"},
                                    {"CpusetMems", "--cpuset-mems"}}) {
    for (const auto& value : texts_in(member(host, key))) append(words, {option, value});
  }
  for (const auto& user : texts_in(member(member(container, "Config"), "User")))
    append(words, {"--user", user});
  if (const auto billionths = number_at(host, "NanoCpus"); billionths > 0)
    append(words, {"--cpus", fmt::format("{:g}", *billionths / 1e9)});
  for (const Json& it : member(host, "Ulimits"))
    append(words,
           {"--ulimit", fmt::format("{}={}:{}", replace_all(lower(string_at(it, "Name")), "rlimit_", ""),
                                    to_text(member(it, "Soft")), to_text(member(it, "Hard")))});
  if (string_at(host, "Runtime") == "nvidia") append(words, {"--runtime", "nvidia"});
  if (string_at(host, "NetworkMode") == "host") append(words, {"--network", "host"});
  if (string_at(host, "IpcMode") == "host")
    append(words, {"--ipc", "host"});
  else if (const Strings size = texts_in(member(host, "ShmSize")); !size.empty())
    append(words, {"--shm-size", size[0]});
  if (member(host, "Privileged") == true) words.emplace_back("--privileged");
  return words;
}

RunningContainer read_container(const std::string& engine, const Json& container, const Environment& outer) {
  const Json& config = member(container, "Config");
  const Json& labels = member(config, "Labels");
  const std::string name = replace_all(string_at(container, "Name"), "/", "");
  const std::string id = string_at(container, "Image");
  RunningContainer it{.env = environment_of(texts_in(member(config, "Env"))),
                      .folder = string_at(config, "WorkingDir")};
  it.of_image = environment_of(
      texts_in(member(member(described({engine, "image", "inspect", id}, outer), "Config"), "Env")));
  if (string_at(labels, "manager") == "distrobox") {
    it.launcher = {"distrobox", "enter", name, "--"};
  } else if (labels.contains("com.github.containers.toolbox") &&
             contains(to_text(member(container, "Mounts")), "/run/host")) {
    it.launcher = {"toolbox", "run", "-c", name};
  } else {
    it.launcher = {engine, "run"};
    // podman knows the very options, also those for GPUs that it does not list.
    const auto created = read_container_run(texts_in(member(config, "CreateCommand")));
    for (const Strings& option : created ? created->options : std::vector<Strings>()) {
      if (is_one_of(option[0], {"--device", "--gpus", "--userns", "--cgroups"})) append(it.launcher, option);
    }
    append(it.launcher, run_options(container));
    // After a pull, the name stands for newer code.
    it.image = string_at(config, "Image");
    if (!id.empty() && string_at(described({engine, "image", "inspect", it.image}, outer), "Id") != id)
      it.image = id;
  }
  for (const auto& port : member(member(container, "NetworkSettings"), "Ports").items()) {
    for (const Json& binding : port.value())
      it.ports[std::atoi(port.key().c_str())] = std::atoi(string_at(binding, "HostPort").c_str());
  }
  return it;
}

}  // namespace

PastedCommand RunningContainer::command_for(const ServerProcess& process) const {
  PastedCommand command{.words = launcher};
  for (const auto& [name, value] :
       command_of({.words = process.words, .env = process.env.empty() ? env : process.env}, of_image).env) {
    if (image.empty() && (bears_on_server(name) || is_one_of(name, {"LLAMA_API_KEY", "HF_TOKEN"})))
      command.env[name] = value;
    if (!image.empty() && !is_one_of(name, {"HOSTNAME", "TERM", "container"}))
      append(command.words, {"--env", fmt::format("{}={}", name, value)});
  }
  const std::string own_folder = process.folder.empty() ? folder : process.folder;
  if (image.empty()) {
    command.folder = is_folder(own_folder) ? own_folder : "";
    append(command.words, process.words);
    return command;
  }
  append(command.words,
         {"--workdir", own_folder.empty() ? "/" : own_folder, "--entrypoint", process.words[0], image});
  command.words.insert(command.words.end(), process.words.begin() + 1, process.words.end());
  return command;
}

bool is_in_container(Pid pid) {
  const std::string id = container_id_of(pid);
  return !id.empty() && id != container_id_of(own_pid());
}

std::optional<RunningContainer> container_of(Pid pid, const Environment& outer) {
  if (!is_in_container(pid)) return std::nullopt;
  const std::string id = container_id_of(pid);
  for (const char* engine : {"docker", "podman", "nerdctl"}) {
    if (const Json container = described({engine, "inspect", id}, outer); container.is_object())
      return read_container(engine, container, outer);
  }
  return std::nullopt;
}

}  // namespace bracket
