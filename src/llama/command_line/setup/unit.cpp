#include "llama/command_line/setup/unit.hpp"

#include <regex>
#include <utility>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/os/self.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/setup/unit_files.hpp"
#include "llama/command_line/setup/variable_file.hpp"
#include "llama/command_line/shell.hpp"

namespace bracket {
namespace {

struct UnitSetting {
  std::string key;
  std::string value;
  std::string place;
};

void add_settings(std::vector<UnitSetting>& settings, const std::string& text, const std::string& file) {
  note_secrets_in(text);
  const Strings lines = split(text, '\n');
  const auto is_comment = [&](std::size_t i) {
    return trim(lines[i]).starts_with('#') || trim(lines[i]).starts_with(';');
  };
  std::string section = "[Service]";
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (is_comment(i)) continue;
    const std::string place =
        file.empty() ? fmt::format("line {}", i + 1) : fmt::format("{}:{}", file, i + 1);
    std::string line(trim(lines[i]));
    while (line.ends_with('\\')) {
      line.back() = ' ';
      while (++i < lines.size() && is_comment(i)) {
      }
      if (i < lines.size()) line += trim(lines[i]);
    }
    if (line.starts_with('[')) section = line;
    const auto equals = line.find('=');
    if (section != "[Service]" || equals == std::string::npos) continue;
    const UnitSetting setting{std::string(trim(line.substr(0, equals))),
                              std::string(trim(line.substr(equals + 1))), place};
    if (setting.value.empty())
      std::erase_if(settings, [&](const UnitSetting& it) { return it.key == setting.key; });
    else
      settings.push_back(setting);
  }
}

// systemd's quoting, which has C's escapes in either kind of quote, and keeps those that it does not know.
Strings unit_words(std::string_view text) {
  Strings words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    const bool is_blank = quote == 0 && (letter == ' ' || letter == '\t' || letter == '\n');
    if (!std::exchange(in_word, !is_blank) && !is_blank) words.emplace_back();
    if (letter == '\\' && i + 1 < text.size()) {
      std::string_view rest = text.substr(i);
      const bool is_space = contains("s ", rest.substr(1, 1));
      const auto escaped = is_space || rest[1] == 'e' ? std::nullopt : take_escape(rest);
      words.back() += is_space ? " " : escaped.value_or(std::string(text.substr(i, 2)));
      i = escaped ? text.size() - rest.size() - 1 : i + 1;
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else if (!is_blank) {
      words.back() += letter;
    }
  }
  if (quote != 0) throw InputError("a closing {} is missing; add it", quote);
  return words;
}

Strings matching_files(const std::string& pattern) {
  const fs::path path = pattern;
  Strings files;
  for (const fs::path& it : list_folder(path.parent_path())) {
    const bool is_hidden = base_name(it).starts_with('.') && !base_name(path).starts_with('.');
    if (matches_wildcards(base_name(path), base_name(it)) && !is_hidden && is_file(it)) files.push_back(it);
  }
  return is_file(path) ? Strings{pattern} : files;
}

class UnitReader {
 public:
  UnitReader(const UnitFiles& files, const Environment& outer)
      : m_name(fs::path(files.name).stem()), m_is_system(files.is_system), m_outer(outer) {}

  void take(const UnitSetting& setting) {
    const std::string& key = setting.key;
    const bool is_optional = setting.value.starts_with('-');
    if (key == "User") m_user = with_specifiers(setting.value);
    const auto path = [&] {
      const std::string typed = with_specifiers(setting.value.substr(is_optional ? 1 : 0));
      return typed.starts_with('"') ? join(unit_words(typed), " ") : typed;
    };
    if (key == "Environment") {
      for (const auto& word : unit_words(setting.value)) {
        // systemd passes over one with a specifier that does not exist, such as the %4 in p%40ss.
        static const std::regex k_no_specifier("%[0-9]");
        if (is_assignment(word) && !std::regex_search(replace_all(word, "%%", ""), k_no_specifier))
          assign(m_command.env, with_specifiers(word));
      }
    } else if (key == "EnvironmentFile") {
      const Strings files = matching_files(expand_home(path()));
      if (!is_optional && files.empty())
        throw InputError(
            "EnvironmentFile '{}' does not exist, or may not be read; correct the path, or run as a user who "
            "may",
            path());
      for (const auto& file : files)
        m_from_files.push_back(read_variable_file(file, VariableSyntax::systemd));
    } else if (key == "UnsetEnvironment") {
      append(m_unset, unit_words(setting.value));
    } else if (key == "WorkingDirectory") {
      if (!is_optional || path() == "~" || is_folder(path())) m_command.folder = path();
    } else if (is_one_of(key, {"RootDirectory", "RootImage", "BindPaths", "BindReadOnlyPaths",
                               "ExecSearchPath", "LoadCredential"})) {
      throw InputError("only systemd can apply {}=; start the service, and give `running` as the side", key);
    } else if (is_one_of(key, {"StateDirectory", "CacheDirectory", "LogsDirectory", "RuntimeDirectory",
                               "ConfigurationDirectory"})) {
      const char letter = key[0] == 'R' ? 't' : key.starts_with("Co") ? 'E' : key[0];
      std::string name = key.substr(0, key.find("Directory")) + "_DIRECTORY";
      std::ranges::transform(name, name.begin(), [](unsigned char it) { return std::toupper(it); });
      m_command.env.emplace(name, specifier(letter) + "/" + unit_words(path()).at(0));
    } else if (key == "CPUAffinity" && setting.value != "numa") {
      append(m_cores, unit_words(replace_all(setting.value, ",", " ")));
    } else if (is_one_of(key, {"User", "ExecStartPre", "Nice", "MemoryMax", "MemoryHigh", "CPUQuota",
                               "AllowedCPUs", "LimitMEMLOCK"}) ||
               key.starts_with("NUMA")) {
      add_once(m_not_applied, key + "=");
    }
  }

  PastedCommand command_of(const std::string& line) {
    // Files win over Environment=, wherever they stand.
    for (const Environment& file : m_from_files) {
      for (const auto& [name, value] : file) m_command.env[name] = value;
    }
    for (const auto& it : m_unset) {
      const std::string name = it.substr(0, it.find('='));
      if (name != it && name + "=" + variable(m_command.env, name) != it) continue;
      m_command.env.erase(name);
      m_command.unset.push_back(name);
    }
    if (m_command.folder.empty()) m_command.folder = m_is_system ? "/" : "~";
    if (m_command.folder.starts_with('~')) m_command.folder = home_of(m_user) + m_command.folder.substr(1);
    const std::size_t start = line.find_first_not_of("@-:+!");
    const std::string modes = line.substr(0, start);
    Strings typed = unit_words(line.substr(modes.size()));
    if (contains(modes, "@") && typed.size() > 1) typed.erase(typed.begin() + 1);
    if (!m_cores.empty()) m_command.words = {"taskset", "-c", join(m_cores, ",")};
    for (const auto& word : typed) {
      const std::string text = with_specifiers(word);
      const bool is_bare =
          text.size() > 1 && text[0] == '$' && text.find_first_not_of(k_name_letters, 1) == std::string::npos;
      if (contains(modes, ":"))
        m_command.words.push_back(text);
      else if (is_bare)
        append(m_command.words, unit_words(value_of(text.substr(1), /*is_needed=*/false)));
      else
        m_command.words.push_back(with_variables(text));
    }
    if (!m_not_applied.empty())
      m_command.notes.push_back(fmt::format("the unit's {} did not apply", join(m_not_applied, ", ")));
    return m_command;
  }

 private:
  // With no name, that of whoever runs this systemd.
  std::string home_of(const std::string& user) const {
    if (user.empty()) return m_is_system ? "/root" : variable(m_outer, "HOME");
    return user_named(user).value_or(User{user, "/home/" + user}).home;
  }

  std::string value_of(const std::string& name, bool is_needed) const {
    if (m_command.env.contains(name)) return m_command.env.at(name);
    if (name == "HOME") return home_of(m_user);
    if (name == "USER" && !m_user.empty()) return m_user;
    if (is_one_of(name, {"USER", "PATH"})) return variable(m_outer, name);
    if (is_needed) throw InputError("${} is not set in the unit; add it with Environment=", name);
    return "";
  }

  std::string with_variables(std::string_view text) const {
    std::string result;
    for (auto at = text.find('$'); at != std::string_view::npos; at = text.find('$')) {
      result += text.substr(0, at);
      text.remove_prefix(at + 1);
      const auto end = text.find_first_not_of(k_name_letters, 1);
      const bool is_variable = text.starts_with('{') && end != std::string_view::npos && text[end] == '}';
      result += is_variable ? value_of(std::string(text.substr(1, end - 1)), /*is_needed=*/true) : "$";
      text.remove_prefix(is_variable ? end + 1 : text.starts_with('$') ? 1 : 0);
    }
    return result.append(text);
  }

  std::string specifier(char letter) const {
    const std::string home = home_of("");
    const std::string instance = contains(m_name, "@") ? m_name.substr(m_name.find('@') + 1) : "";
    if (letter == 'i' || letter == 'I') {
      if (instance.empty())
        throw InputError("%{} needs the name of an instance; give the unit as {}@NAME.service", letter,
                         m_name.substr(0, m_name.find('@')));
      return letter == 'i' ? instance : replace_all(instance, "-", "/");
    }
    const std::string user_id = std::to_string(m_is_system ? 0 : own_user_id());
    const auto folder = [&](const char* of_system, const char* name, const char* in_home) {
      return m_is_system ? of_system : m_outer.contains(name) ? m_outer.at(name) : home + in_home;
    };
    const bool is_in_config = !m_is_system && contains("SL", {&letter, 1}) && systemd_version(m_outer) < 254;
    const std::string state = is_in_config ? folder("", "XDG_CONFIG_HOME", "/.config")
                                           : folder("/var/lib", "XDG_STATE_HOME", "/.local/state");
    const std::map<char, std::string> known = {{'%', "%"},
                                               {'h', home},
                                               {'u', m_is_system ? "root" : variable(m_outer, "USER")},
                                               {'U', user_id},
                                               {'n', m_name + ".service"},
                                               {'N', m_name},
                                               {'p', m_name.substr(0, m_name.find('@'))},
                                               {'t', m_is_system ? "/run" : "/run/user/" + user_id},
                                               {'T', "/tmp"},
                                               {'V', "/var/tmp"},
                                               {'E', folder("/etc", "XDG_CONFIG_HOME", "/.config")},
                                               {'C', folder("/var/cache", "XDG_CACHE_HOME", "/.cache")},
                                               {'D', folder("/usr/share", "XDG_DATA_HOME", "/.local/share")},
                                               {'S', state},
                                               {'L', m_is_system ? "/var/log" : state + "/log"}};
    if (!known.contains(letter))
      throw InputError("the specifier %{} is not known here; write its value in its place", letter);
    return known.at(letter);
  }

  std::string with_specifiers(std::string_view text) const {
    std::string result;
    for (std::size_t i = 0; i < text.size(); ++i)
      result += text[i] == '%' && i + 1 < text.size() &&
                        (text[i + 1] == '%' || std::isalnum(static_cast<unsigned char>(text[i + 1])) != 0)
                    ? specifier(text[++i])
                    : std::string(1, text[i]);
    return result;
  }

  std::string m_name;  // without .service
  bool m_is_system;
  const Environment& m_outer;
  std::string m_user;
  Strings m_unset;
  PastedCommand m_command;
  std::vector<Environment> m_from_files;
  Strings m_cores;
  Strings m_not_applied;
};

}  // namespace

PastedCommand read_unit(const std::string& text, const std::string& file, const Environment& outer) {
  std::vector<UnitSetting> settings;
  add_settings(settings, text, file);
  const UnitFiles files = files_of_unit(text, file, outer);
  for (const auto& drop_in : files.drop_ins)
    add_settings(settings, read_text_file(drop_in, "the drop-in", 1U << 20U), drop_in);
  const auto starts = filtered(settings, [](const UnitSetting& it) { return it.key == "ExecStart"; });
  if (starts.empty())
    throw InputError("{} has no ExecStart= under [Service]; give the unit that starts the server",
                     file.empty() ? "the unit" : file);
  if (starts.size() > 1)
    throw InputError(
        "{}: this is a second ExecStart=; to replace the first, put an empty ExecStart= ahead of it",
        starts[1].place);
  UnitReader reader(files, outer);
  std::string place;
  try {
    for (const UnitSetting& setting : settings) {
      place = setting.place;
      reader.take(setting);
    }
    place = starts.back().place;
    PastedCommand command = reader.command_of(starts.back().value);
    command.source = place;
    return command;
  } catch (const InputError& error) {
    throw InputError("{}: {}", place, error.what());
  }
}

}  // namespace bracket
