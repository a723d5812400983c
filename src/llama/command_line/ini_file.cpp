#include "llama/command_line/ini_file.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/secrets.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_largest_ini = 1U << 20U;

void add_flag(Strings& args, const IniEntry& entry) {
  const bool is_off = is_one_of(lower(entry.value), {"false", "off", "0", "disabled"});
  if (has_opposite(entry.flag)) {
    const std::string option = option_of(entry.flag);
    const bool is_negative = option != long_spelling(entry.flag);
    args.push_back(is_negative == is_off ? option : "--no-" + option.substr(2));
    return;
  }
  // A flag that is newer than our lists is a switch if its value says so.
  const bool takes_value =
      !is_switch(entry.flag) &&
      (!is_one_of(lower(entry.value), {"true", "false"}) ||
       is_one_of(option_of(entry.flag), {"--flash-attn", "--fit", "--reasoning", "--log-colors"}));
  if (takes_value) append(args, {entry.flag, entry.value});
  if (!takes_value && !is_off) args.push_back(entry.flag);
}

}  // namespace

std::vector<IniSection> read_ini_file(const std::string& file, std::string_view what) {
  std::vector<IniSection> sections = {{"default", 1}};
  int number = 0;
  for (const auto& typed : split(read_text_file(expand_home(file), what, k_largest_ini), '\n')) {
    ++number;
    note_secrets_in(typed);
    const std::string_view line = trim(std::string_view(typed).substr(0, typed.find_first_of(";#")));
    const auto equals = line.find('=');
    const std::string key(trim(line.substr(0, equals)));
    if (line.starts_with('[') && line.ends_with(']')) {
      const std::string name(trim(line.substr(1, line.size() - 2)));
      std::erase_if(sections,
                    [&](const IniSection& earlier) { return earlier.name == name; });  // as the server does
      sections.push_back({name, number});
    } else if (equals != std::string_view::npos && equals > 0 && !line.starts_with('-') &&
               !contains(key, " ")) {
      // The router's own, which a single server does not know.
      if (is_one_of(key, {"version", "load-on-startup", "stop-timeout"})) continue;
      const std::string flag = flag_of_variable(key);
      override_entries(sections.back().entries, {{flag.empty() ? with_dashes(key) : flag,
                                                  std::string(trim(line.substr(equals + 1)))}});
    } else if (!line.empty()) {
      throw InputError("{}:{}: this is neither [a model] nor a setting; write it like `ctx-size = 4096`",
                       file, number);
    }
  }
  return sections;
}

void override_entries(std::vector<IniEntry>& all, const std::vector<IniEntry>& entries) {
  for (const IniEntry& entry : entries) {
    std::erase_if(all, [&](const IniEntry& it) { return option_of(it.flag) == option_of(entry.flag); });
    all.push_back(entry);
  }
}

Strings flags_of(const std::vector<IniEntry>& entries) {
  Strings args;
  for (const IniEntry& entry : entries) add_flag(args, entry);
  return args;
}

std::string user_config(const Environment& env) {
  const std::string folder = variable(env, "XDG_CONFIG_HOME");
  return (folder.empty() ? variable(env, "HOME") + "/.config" : folder) + "/llama.cpp/config.ini";
}

std::vector<IniEntry> config_entries(const std::string& file) {
  std::vector<IniEntry> entries;
  try {
    const auto sections = is_file(file) ? read_ini_file(file, "config.ini") : std::vector<IniSection>();
    for (const char* name : {"*", "default"}) {
      for (const IniSection& it : sections) {
        if (it.name == name) override_entries(entries, it.entries);
      }
    }
  } catch (const InputError&) {
    return {};  // a build that reads it will say what is wrong
  }
  return entries;
}

Strings config_flags(const Environment& env) {
  std::vector<IniEntry> entries = config_entries(k_system_config);
  override_entries(entries, config_entries(user_config(env)));
  return flags_of(entries);
}

}  // namespace bracket
