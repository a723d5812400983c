#include "command/setup/unit.hpp"

#include <unistd.h>

#include <utility>

#include "command/secrets.hpp"
#include "command/setup/variable_file.hpp"
#include "util/error.hpp"
#include "util/lists.hpp"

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
    const std::size_t escape = letter == '\\' && i + 1 < text.size()
                                   ? std::string_view("\\\"' nst").find(text[i + 1])
                                   : std::string_view::npos;
    if (escape != std::string_view::npos) {
      words.back() += std::string_view("\\\"' \n \t")[escape];
      ++i;
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else if (!is_blank) {
      words.back() += letter;
    }
  }
  if (quote != 0) throw InputError("a closing {} is missing; add it", quote);
  return words;
}

class UnitReader {
 public:
  UnitReader(const std::string& file, const Environment& outer)
      : m_name(fs::path(file).stem()), m_outer(outer) {}

  void take(const UnitSetting& setting) {
    const std::string& key = setting.key;
    const bool is_optional = setting.value.starts_with('-');
    const auto path = [&] {
      return expand_home(with_specifiers(join(unit_words(setting.value.substr(is_optional ? 1 : 0)), " ")));
    };
    if (key == "Environment") {
      for (const auto& word : unit_words(setting.value)) {
        if (is_assignment(word)) assign(m_command.env, with_specifiers(word));
      }
    } else if (key == "EnvironmentFile") {
      if (!is_optional && !is_file(path()))
        throw InputError(
            "EnvironmentFile '{}' does not exist, or may not be read; correct the path, or run as a user who "
            "may",
            path());
      if (is_file(path())) m_from_files.push_back(read_variable_file(path(), VariableSyntax::systemd));
    } else if (key == "WorkingDirectory") {
      if (!is_optional || is_folder(path())) m_command.folder = path();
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
  std::string value_of(const std::string& name, bool is_needed) const {
    if (m_command.env.contains(name)) return m_command.env.at(name);
    if (is_one_of(name, {"HOME", "USER", "PATH"})) return variable(m_outer, name);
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
    const std::string home = variable(m_outer, "HOME");
    const std::string instance = contains(m_name, "@") ? m_name.substr(m_name.find('@') + 1) : "";
    if (letter == 'i' || letter == 'I') {
      if (instance.empty())
        throw InputError("%{} needs the name of an instance; give the unit as {}@NAME.service", letter,
                         m_name.substr(0, m_name.find('@')));
      return letter == 'i' ? instance : replace_all(instance, "-", "/");
    }
    const std::string user_id = std::to_string(getuid());
    const std::map<char, std::string> known = {{'%', "%"},
                                               {'h', home},
                                               {'u', variable(m_outer, "USER")},
                                               {'U', user_id},
                                               {'n', m_name + ".service"},
                                               {'N', m_name},
                                               {'p', m_name.substr(0, m_name.find('@'))},
                                               {'t', "/run/user/" + user_id},
                                               {'T', "/tmp"},
                                               {'E', home + "/.config"},
                                               {'C', home + "/.cache"},
                                               {'S', home + "/.local/state"},
                                               {'D', home + "/.local/share"},
                                               {'L', home + "/.local/state/log"}};
    if (!known.contains(letter))
      throw InputError("the specifier %{} is not known here; write its value in its place", letter);
    return known.at(letter);
  }

  std::string with_specifiers(std::string_view text) const {
    std::string result;
    for (std::size_t i = 0; i < text.size(); ++i)
      result += text[i] == '%' && i + 1 < text.size() ? specifier(text[++i]) : std::string(1, text[i]);
    return result;
  }

  std::string m_name;  // without .service
  const Environment& m_outer;
  PastedCommand m_command;
  std::vector<Environment> m_from_files;
  Strings m_cores;
  Strings m_not_applied;
};

}  // namespace

std::string unit_file_for(const std::string& path) {
  const std::string name = base_name(path);
  if (is_file(path) || !contains(name, "@")) return path;
  return fs::path(path).parent_path() / (name.substr(0, name.find('@')) + "@.service");
}

PastedCommand read_unit(const std::string& text, const std::string& file, const Environment& outer) {
  std::vector<UnitSetting> settings;
  add_settings(settings, text, file);
  Strings folders = {unit_file_for(file) + ".d"};
  add_once(folders, file + ".d");
  for (const auto& folder : file.empty() ? Strings() : folders) {
    for (const auto& drop_in : list_folder(folder)) {
      if (drop_in.extension() == ".conf")
        add_settings(settings, read_text_file(drop_in, "the drop-in", 1U << 20U), drop_in);
    }
  }
  const auto starts = filtered(settings, [](const UnitSetting& it) { return it.key == "ExecStart"; });
  if (starts.empty())
    throw InputError("{} has no ExecStart= under [Service]; give the unit that starts the server",
                     file.empty() ? "the unit" : file);
  UnitReader reader(file, outer);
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
