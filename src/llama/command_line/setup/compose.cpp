#include "llama/command_line/setup/compose_project.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/yaml.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/setup/variable_file.hpp"
#include "llama/command_line/shell.hpp"
#include "llama/command_line/wrapped.hpp"

namespace bracket {
namespace {

std::vector<Yaml> items_of(const Yaml* node) {
  if (node == nullptr || node->is(Yaml::Kind::null)) return {};
  return node->is(Yaml::Kind::scalar) ? std::vector{*node} : node->items;
}

const Yaml* find_path(const Yaml& root, std::initializer_list<std::string_view> keys) {
  const Yaml* node = &root;
  for (const auto key : keys) node = node == nullptr ? nullptr : node->find(key);
  return node;
}

// With what it takes over from the service that it extends.
Yaml extended(Yaml service, const Yaml& services, const std::string& file, int depth = 0) {
  const Yaml* extends = service.find("extends");
  if (extends == nullptr) return service;
  const Yaml* name = extends->is(Yaml::Kind::map) ? extends->find("service") : extends;
  const Yaml* base = name == nullptr ? nullptr : services.find(name->text);
  if (base == nullptr || extends->find("file") != nullptr || depth > 8)
    throw InputError(
        "{}:{}: only compose can extend a service of another file; install docker compose, or give `running`",
        file, extends->line);
  for (const Yaml& entry : extended(*base, services, file, depth + 1).items) {
    Yaml* own = find_or_null(service.items, [&](const Yaml& it) { return it.key == entry.key; });
    if (own == nullptr)
      service.items.push_back(entry);
    else if (is_one_of(entry.key, {"environment", "volumes", "devices"}))
      own->items.insert(own->items.begin(), entry.items.begin(), entry.items.end());
  }
  return service;
}

// One service as the words of `docker run`.
class ServiceReader {
 public:
  ServiceReader(const ComposeService& source, const Yaml& root, Yaml service, const Environment& env)
      : m_source(source),
        m_root(root),
        m_service(std::move(service)),
        m_env(env),
        m_folder(variable(env, "PWD")) {}

  // The first thing that is wrong with it. That matters only if it is the service to run.
  std::string problem;

  Strings words() {
    m_words = {m_source.engine, "run"};
    add_plain_options();
    add_variables();
    for (const char* key : {"secrets", "configs"}) {
      for (const Yaml& it : items_of(m_service.find(key))) add_file_of(key, it);
    }
    for (const Yaml& volume : items_of(m_service.find("volumes"))) add_volume(volume);
    for (const Yaml& port : items_of(m_service.find("ports")))
      add("-p", split(loose_text(port.is(Yaml::Kind::map) ? port.find("target") : &port), ':').back());
    add_gpus();
    Strings inside = command_words(m_service.find("entrypoint"));
    if (!inside.empty()) {
      add("--entrypoint", inside[0]);
      inside.erase(inside.begin());
    }
    const Yaml* image = m_service.find("image");
    m_words.push_back(image != nullptr ? text(image) : project() + "-" + m_service.key);
    append(m_words, inside);
    append(m_words, command_words(m_service.find("command")));
    return m_words;
  }

 private:
  void complain(const Yaml& node, const std::string& what) {
    if (problem.empty()) problem = fmt::format("{}:{}: {}", m_source.file, node.line, what);
  }

  std::string loose_text(const Yaml* node, Strings unset = {}) { return text_of(node, unset); }

  std::string text_of(const Yaml* node, Strings& unset) {
    try {
      return node == nullptr ? "" : interpolate(node->text, m_env, unset);
    } catch (const InputError& error) {
      complain(*node, error.what());
      return "";
    }
  }

  // Compose would go on with a blank, and serve something else than was meant.
  std::string text(const Yaml* node) {
    Strings unset;
    std::string value = text_of(node, unset);
    if (!unset.empty())
      complain(*node,
               fmt::format("${} is not set; export it, or put it into .env beside the file", unset[0]));
    return value;
  }

  void add(const std::string& option, const std::string& value) {
    if (!value.empty()) append(m_words, {option, value});
  }

  std::string project() {
    const std::string name = m_env.contains("COMPOSE_PROJECT_NAME") ? m_env.at("COMPOSE_PROJECT_NAME")
                                                                    : loose_text(m_root.find("name"));
    std::string plain = name.empty() ? lower(base_name(m_folder)) : name;
    std::erase_if(plain,
                  [](char it) { return it != '-' && k_name_letters.find(it) == std::string_view::npos; });
    return plain;
  }

  std::string host_path(const std::string& typed) const {
    return (m_folder / expand_home(typed)).lexically_normal();
  }

  std::string device_of(const Yaml& device) {
    const std::string source = text(device.find("source"));
    const std::string target = text(device.find("target"));
    return target.empty() || target == source ? source : source + ":" + target;
  }

  void add_plain_options() {
    for (const auto& row :
         split("devices --device,group_add --group-add,cap_add --cap-add,security_opt --security-opt,"
               "shm_size --shm-size,ipc --ipc,user --user,working_dir --workdir,runtime --runtime,platform "
               "--platform,"
               "mem_limit --memory,memswap_limit --memory-swap,cpus --cpus,cpuset --cpuset-cpus,tmpfs "
               "--tmpfs,userns_mode --userns,"
               "device_cgroup_rules --device-cgroup-rule",
               ',')) {
      for (const Yaml& item : items_of(m_service.find(split(row, ' ')[0])))
        add(split(row, ' ')[1], item.is(Yaml::Kind::map) ? device_of(item) : loose_text(&item));
    }
    for (const char* key : {"privileged", "init", "read_only"}) {
      if (loose_text(m_service.find(key)) == "true") m_words.push_back("--" + replace_all(key, "_", "-"));
    }
    if (loose_text(m_service.find("network_mode")) == "host") add("--network", "host");
    for (const Yaml& limit : items_of(m_service.find("ulimits")))
      add("--ulimit",
          limit.key + "=" +
              (limit.is(Yaml::Kind::map) ? text(limit.find("soft")) + ":" + text(limit.find("hard"))
                                         : text(&limit)));
    add("--memory", loose_text(find_path(m_service, {"deploy", "resources", "limits", "memory"})));
    add("--cpus", loose_text(find_path(m_service, {"deploy", "resources", "limits", "cpus"})));
  }

  void add_variables() {
    Environment env;
    for (const Yaml& file : items_of(m_service.find("env_file"))) {
      const std::string path = host_path(text(file.is(Yaml::Kind::map) ? file.find("path") : &file));
      if (is_file(path)) {
        for (const auto& [name, value] : read_variable_file(path, VariableSyntax::compose, m_env))
          env[name] = value;
      } else if (loose_text(file.find("required")) != "false") {
        complain(file, fmt::format("env_file '{}' does not exist; create it, or correct the path", path));
      }
    }
    for (const Yaml& entry : items_of(m_service.find("environment"))) {
      const std::string name = entry.key.empty() ? entry.text.substr(0, entry.text.find('=')) : entry.key;
      const std::string value = name.starts_with("LLAMA_ARG_") ? text(&entry) : loose_text(&entry);
      if (!entry.is(Yaml::Kind::null) && entry.text != name)
        assign(env, entry.key.empty() ? value : fmt::format("{}={}", name, value));
      else if (m_env.contains(name))
        env[name] = m_env.at(name);
    }
    for (const auto& assignment : assignments(env)) add("-e", assignment);
  }

  void add_volume(const Yaml& volume) {
    Strings parts = split(text(&volume), ':');
    if (volume.is(Yaml::Kind::map)) {
      parts = {text(volume.find("source")), text(volume.find("target"))};
      if (loose_text(volume.find("read_only")) == "true") parts.emplace_back("ro");
    }
    try {
      refuse_windows_paths(join(parts, ":"));
    } catch (const InputError& error) {
      complain(volume, error.what());
    }
    if (parts.size() < 2 || parts[0].empty()) return;
    if (parts[0].find_first_of("/.~") == 0) {
      parts[0] = host_path(parts[0]);
    } else if (const Yaml* device = find_path(m_root, {"volumes", parts[0], "driver_opts", "device"});
               loose_text(device).starts_with('/') &&
               contains(loose_text(find_path(m_root, {"volumes", parts[0], "driver_opts", "o"})), "bind")) {
      parts[0] = text(device);
    } else if (const Yaml* name = find_path(m_root, {"volumes", parts[0], "name"})) {
      parts[0] = text(name);
    } else if (loose_text(find_path(m_root, {"volumes", parts[0], "external"})) != "true") {
      parts[0] = project() + "_" + parts[0];
    }
    add("-v", join(parts, ":"));
  }

  void add_file_of(const std::string& kind, const Yaml& entry) {
    const std::string name = text(entry.is(Yaml::Kind::map) ? entry.find("source") : &entry);
    const std::string target = text(entry.find("target"));
    const Yaml* file = find_path(m_root, {kind, name, "file"});
    if (file == nullptr)
      return complain(
          entry, fmt::format("only compose can supply '{}'; start the service, and give `running`", name));
    const fs::path folder = kind == "secrets" ? "/run/secrets" : "/";
    add("-v",
        fmt::format("{}:{}:ro", host_path(text(file)), (folder / (target.empty() ? name : target)).string()));
  }

  void add_gpus() {
    auto requests = items_of(m_service.find("gpus"));
    append(requests, items_of(find_path(m_service, {"deploy", "resources", "reservations", "devices"})));
    for (const Yaml& request : requests) {
      const Strings ids =
          mapped(items_of(request.find("device_ids")), [&](const Yaml& it) { return text(&it); });
      const std::string count = text(request.find("count"));
      if (loose_text(request.find("driver")) == "cdi") {
        for (const auto& id : ids) add("--device", id);
      } else if (m_source.engine == "podman") {
        for (const auto& id : ids.empty() ? Strings{"all"} : ids) add("--device", "nvidia.com/gpu=" + id);
      } else {
        add("--gpus", !ids.empty()                     ? "\"device=" + join(ids, ",") + "\""
                      : count.empty() || count == "-1" ? "all"
                                                       : count);
      }
    }
  }

  Strings command_words(const Yaml* node) {
    if (node == nullptr || !node->is(Yaml::Kind::scalar))
      return mapped(items_of(node), [&](const Yaml& it) { return text(&it); });
    try {
      return split_without_shell(replace_all(text(node), "\u00A0", " "));
    } catch (const InputError& error) {
      complain(*node, error.what());
      return {};
    }
  }

  const ComposeService& m_source;
  const Yaml& m_root;
  Yaml m_service;
  const Environment& m_env;
  fs::path m_folder;
  Strings m_words;
};

}  // namespace

PastedCommand read_compose_service(const ComposeService& service, const Environment& outer) {
  if (!service.is_resolved) note_secrets_in(service.text);
  const Yaml root = parse_yaml(service.text, service.file);
  if (const Yaml* include = root.find("include"))
    throw InputError("{}:{}: only compose can include files; install docker compose, or give `running`",
                     service.file, include->line);
  const Yaml* services = root.find("services");
  if (services == nullptr || !services->is(Yaml::Kind::map)) {
    throw InputError("{} has no services, so it is no compose file; {}", service.file,
                     root.find("models") != nullptr && root.find("sides") == nullptr
                         ? "give llama-swap's config with --llama-swap"
                         : "give a probe to `run`");
  }
  Environment env = without_placeholders(outer);
  const fs::path folder = fs::absolute(service.file).lexically_normal().parent_path();
  if (!service.is_resolved && is_file(folder / ".env"))
    env.merge(read_variable_file(folder / ".env", VariableSyntax::compose, outer));
  env["PWD"] = folder;

  Strings names;
  PastedCommand command;
  std::string problem;
  for (const Yaml& entry : services->items) {
    if (!service.name.empty() && entry.key != service.name) continue;
    ServiceReader reader(service, root, extended(entry, *services, service.file), env);
    const Strings words = reader.words();
    const bool is_own_build =
        entry.find("build") != nullptr && contains(entry.key, "llama") && contains(entry.key, "server");
    if (service.name.empty() && !starts_server(words) && !is_own_build && services->items.size() > 1)
      continue;
    names.push_back(entry.key);
    command = {.words = words,
               .source = service.is_resolved ? service.file : fmt::format("{}:{}", service.file, entry.line)};
    problem = reader.problem;
    if (entry.find("build") != nullptr)
      command.notes.emplace_back(
          "its image is run as it was last built; `docker compose build` builds it again");
  }
  const Strings all = mapped(services->items, &Yaml::key);
  if (names.empty() && !service.name.empty())
    throw InputError("{} has no service '{}'; {}", service.file, service.name,
                     suggestion(service.name, all, "choose from " + join(all, ", ")));
  if (names.size() != 1) {
    const Strings& choices = names.empty() ? all : names;
    throw InputError("{} has {} that run llama-server; name one of {}, as in '{}#{}'", service.file,
                     names.empty() ? "no services" : counted(std::ssize(names), "service"),
                     join(choices, ", "), service.file, choices.empty() ? "NAME" : choices[0]);
  }
  if (!problem.empty()) throw InputError(problem);
  return command;
}

}  // namespace bracket
