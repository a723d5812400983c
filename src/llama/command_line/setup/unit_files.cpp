#include "llama/command_line/setup/unit_files.hpp"

#include "base/files.hpp"
#include "base/lists.hpp"
#include "base/units.hpp"
#include "llama/command_line/setup/ask_tool.hpp"

namespace bracket {
namespace {

// The unit's own file, and then its drop-ins.
Strings files_by_systemd(const std::string& name, bool is_system, const Environment& outer) {
  const ToolAnswer answer = ask_tool(
      is_system ? Strings{"systemctl", "cat", name} : Strings{"systemctl", "--user", "cat", name}, outer);
  Strings files;
  std::string before;
  for (const auto& line : answer.ok ? split(answer.text, '\n') : Strings()) {
    const bool is_heading = before.empty() && line.starts_with("# /") &&
                            (files.empty() || line.ends_with(".d/" + base_name(line)));
    if (is_heading && is_file(line.substr(2))) files.push_back(line.substr(2));
    before = line;
  }
  return files;
}

// The first wins.
Strings unit_folders(bool is_system, const Environment& outer) {
  if (is_system)
    return {"/etc/systemd/system.control", "/run/systemd/system.control", "/etc/systemd/system",
            "/run/systemd/system",         "/run/systemd/generator",      "/usr/local/lib/systemd/system",
            "/usr/lib/systemd/system",     "/lib/systemd/system"};
  const auto folder = [&](const char* name, const char* in_home) {
    return (outer.contains(name) ? outer.at(name) : variable(outer, "HOME") + in_home) + "/systemd/user";
  };
  const std::string config = folder("XDG_CONFIG_HOME", "/.config");
  return {config + ".control",
          config,
          "/etc/xdg/systemd/user",
          "/etc/systemd/user",
          variable(outer, "XDG_RUNTIME_DIR") + "/systemd/user",
          folder("XDG_DATA_HOME", "/.local/share"),
          "/usr/local/share/systemd/user",
          "/usr/share/systemd/user",
          "/usr/local/lib/systemd/user",
          "/usr/lib/systemd/user"};
}

// For llama-chat@big.service: itself, llama-chat@.service, llama-.service and service.
Strings drop_in_names(const std::string& name) {
  Strings names = {name};
  const std::string prefix = name.substr(0, std::min(name.find('@'), name.rfind('.')));
  if (contains(name, "@")) add_once(names, prefix + "@.service");
  for (auto dash = prefix.rfind('-'); dash != std::string::npos && dash > 0;
       dash = prefix.rfind('-', dash - 1))
    names.push_back(prefix.substr(0, dash + 1) + ".service");
  names.emplace_back("service");
  return names;
}

bool is_same_file(const fs::path& first, const fs::path& second) {
  std::error_code ignored;
  return fs::equivalent(first, second, ignored);
}

// The file of this name that would be loaded, if any.
std::string unit_in(const Strings& folders, const std::string& name) {
  const Strings files =
      mapped(folders, [&](const std::string& it) { return unit_file_for(it + "/" + name); });
  const std::string* found = find_or_null(files, is_file);
  return found == nullptr ? "" : *found;
}

bool is_system_unit(const std::string& text, const std::string& path, const Environment& outer) {
  for (const bool is_system : {false, true}) {
    if (contains(fs::absolute(path.empty() ? "/" : path).string(),
                 is_system ? "/systemd/system/" : "/systemd/user/") ||
        is_same_file(unit_in(unit_folders(is_system, outer), base_name(path)), unit_file_for(path)))
      return is_system;
  }
  // Only root's systemd can change the user, and only it has these targets.
  return contains(text, "\nUser=") || contains(text, "\nDynamicUser=") ||
         contains(text, "WantedBy=multi-user.target") || contains(text, "WantedBy=graphical.target");
}

}  // namespace

std::string unit_file_for(const std::string& path) {
  const std::string name = base_name(path);
  if (is_file(path) || !contains(name, "@")) return path;
  return fs::path(path).parent_path() / (name.substr(0, name.find('@')) + "@.service");
}

std::string installed_unit(const std::string& name, const Environment& outer) {
  for (const bool is_system : {false, true}) {
    if (const Strings files = files_by_systemd(name, is_system, outer); !files.empty())
      return contains(name, "@") ? (fs::path(files[0]).parent_path() / name).string() : files[0];
  }
  return "";
}

double systemd_version(const Environment& outer) {
  const Strings words = split(ask_tool({"systemctl", "--version"}, outer).text, ' ');
  return to_number(words.size() > 1 ? words[1] : "").value_or(1000);
}

UnitFiles files_of_unit(const std::string& text, const std::string& path, const Environment& outer) {
  UnitFiles unit{base_name(path), {}, is_system_unit(text, path, outer)};
  if (path.empty()) return unit;
  const std::string file = unit_file_for(path);
  for (const bool is_system : {unit.is_system, !unit.is_system}) {
    if (const Strings files = files_by_systemd(unit.name, is_system, outer);
        !files.empty() && is_same_file(files[0], file))
      return {unit.name, {files.begin() + 1, files.end()}, is_system};
  }
  Strings folders = unit_folders(unit.is_system, outer);
  // The drop-ins of an installed unit are not those of a draft that has its name.
  if (const std::string installed = unit_in(folders, unit.name);
      !installed.empty() && !is_same_file(installed, file))
    folders.clear();
  folders.push_back(fs::absolute(path).parent_path());
  std::map<std::string, std::string> by_name;
  for (const auto& folder : folders) {
    for (const auto& name : drop_in_names(unit.name)) {
      for (const fs::path& it : list_folder(fs::path(folder) / (name + ".d"))) {
        if (it.extension() == ".conf") by_name.emplace(base_name(it), it);
      }
    }
  }
  // A link to /dev/null takes a drop-in away.
  unit.drop_ins = filtered(mapped(by_name, [](const auto& it) { return it.second; }), is_file);
  return unit;
}

}  // namespace bracket
