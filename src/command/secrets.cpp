#include "command/secrets.hpp"

#include "command/ini_file.hpp"
#include "command/server_flags.hpp"
#include "command/wrapped.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/lists.hpp"

namespace bracket {
namespace {

// An inherited variable may only sound like a secret, so its value must look like one too.
constexpr std::size_t k_shortest_inherited = 12;

const Spellings k_secret_flags = {"--api-key", "--hf-token", "-hft"};

// Assignments also stand inside a wrapper's options: --env=A_KEY=x, -eA_KEY=x, --export=ALL,A_KEY=x.
Environment secret_assignments(const Strings& words) {
  Environment found;
  for (const auto& word : words) {
    for (auto equals = word.find('='); equals != std::string::npos && equals > 0;
         equals = word.find('=', equals + 1)) {
      const auto start = word.find_last_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", equals - 1) + 1;
      const std::string name = word.substr(start, equals - start);
      std::string value =
          word.substr(equals + 1, start == 0 ? std::string::npos : word.find(',', equals) - equals - 1);
      std::erase_if(value, [](char letter) { return letter == '"' || letter == '\''; });
      if (is_secret_name(name) && !value.empty()) found[name] = value;
    }
  }
  return found;
}

void mask_words(Strings& words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string name = words[i].substr(0, words[i].find('='));
    const bool is_secret_flag = has_flag({name}, k_secret_flags);
    if (name != words[i] && (is_secret_flag || (is_assignment(words[i]) && is_secret_name(name)))) {
      words[i] = name + "=" + std::string(k_mask);
    } else if (is_secret_flag && i + 1 < words.size()) {
      words[++i] = k_mask;
    } else {
      for (const auto& entry : secret_assignments({words[i]}))
        words[i] = replace_all(words[i], entry.second, k_mask);
    }
  }
}

// `joint` is what stands between the name and its value.
bool announces_secret(const std::string& name, std::string_view joint) {
  const bool is_assigned = joint.find_first_of("=:") != std::string_view::npos;
  if (is_one_of(name, {"bearer", "-hft"})) return true;
  if ((!is_assigned && !name.starts_with("--")) || contains(name, "os_token") || contains(name, "cache_key"))
    return false;
  constexpr std::array k_endings = {"_key", "-key", "apikey", "token", "secret", "password"};
  return name == "key" || std::ranges::any_of(k_endings, [&](const char* it) { return name.ends_with(it); });
}

}  // namespace

Strings read_key_file(const std::string& path) {
  Strings keys;
  for (const auto& line : split(read_text_file(expand_home(path), "--api-key-file", 1U << 20U), '\n')) {
    if (const auto key = trim(line); !key.empty() && !key.starts_with('#'))
      keep_secret(keys.emplace_back(key));
  }
  if (keys.empty()) throw InputError("--api-key-file '{}' holds no key; put one on its first line", path);
  return keys;
}

Strings server_api_keys(const Command& command, const Environment& outer) {
  const Environment env = server_environment(command, outer);
  Strings keys;
  const auto words = delivered_words(command);
  auto lists = flag_values(words, {"--api-key"});
  lists.push_back(variable(secret_assignments(words), "LLAMA_API_KEY"));
  lists.push_back(variable(env, "LLAMA_API_KEY"));
  for (const auto& list : lists) {
    for (const auto& key : split(list, ',')) {
      if (!key.empty()) keys.push_back(key);
    }
  }
  if (command.wrapping != Wrapping::none) return keys;  // its key file is not on this machine
  auto files = flag_values(command.args, {"--api-key-file"});
  if (env.contains("LLAMA_ARG_API_KEY_FILE")) files.push_back(env.at("LLAMA_ARG_API_KEY_FILE"));
  for (const auto& file : files) {
    for (auto& key : read_key_file((fs::path(command.folder) / file).string()))
      keys.push_back(std::move(key));
  }
  for (const auto& list : flag_values(config_flags(env), {"--api-key"})) append(keys, split(list, ','));
  return keys;
}

bool is_secret_name(std::string_view name) {
  return name.ends_with("_KEY") || name.ends_with("_TOKEN") || name.ends_with("_PASS") ||
         name.ends_with("_PASSWD") || contains(name, "SECRET") || contains(name, "PASSWORD");
}

void note_secrets_of(const std::vector<Side>& sides, const Environment& outer) {
  for (const auto& side : sides) {
    keep_secret(side.api_key);
    if (side.url) continue;
    for (const auto& key : server_api_keys(side.command, outer)) keep_secret(key);
    for (const auto& key : flag_values(delivered_words(side.command), k_secret_flags)) keep_secret(key);
    for (const auto& entry : secret_assignments(side.command.args)) keep_secret(entry.second);
    keep_secret(variable(outer, "HF_TOKEN"));
    for (const auto& [name, value] : server_environment(side.command, {})) {
      if (is_secret_name(name)) keep_secret(value);
    }
  }
}

void note_secrets_of(const Environment& env) {
  for (const auto& [name, value] : env) {
    if (is_secret_name(name) && value.size() >= k_shortest_inherited && !is_file(value)) keep_secret(value);
  }
}

void note_secrets_in(std::string_view lines) {
  const std::string joined = replace_all(replace_all(lines, "\\\r\n", " "), "\\\n", " ");
  std::string_view text = joined;
  constexpr std::string_view k_name = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
  const auto take = [&](std::size_t length) {
    return std::exchange(text, text.substr(std::min(length, text.size()))).substr(0, length);
  };
  for (std::string name; !text.empty();) {
    // In "Authorization: Basic KEY", any word may name the scheme.
    const bool is_scheme = name == "authorization";
    name = lower(take(text.find_first_not_of(k_name)));
    const std::string_view joint = take(text.find_first_not_of(" \t=:\"'\\"));
    if (name.empty() && joint.empty()) take(1);
    const bool is_address = joint == ":" && text.starts_with("//");
    const bool is_announced = announces_secret(name, joint) || (is_scheme && joint == " ");
    if (joint.empty() || (!is_address && !is_announced)) continue;
    const std::string_view value = text.substr(0, text.find_first_of(" \t\r\n\"'\\,;&|<>(){}[]"));
    if (!is_address) {
      if (!value.starts_with('$') && !value.starts_with('-') && !is_file(value)) keep_secret(value);
    } else if (const std::string_view user = value.substr(0, value.find('@'));
               user != value && contains(user, ":") && !contains(user.substr(2), "/")) {
      keep_secret(user.substr(user.find(':') + 1));
    }
  }
}

Command masked(Command command) {
  for (auto& [name, value] : command.env) {
    if (is_secret_name(name)) value = k_mask;
  }
  mask_words(command.wrapper);
  mask_words(command.args);
  mask_words(command.stop);
  return command;
}

}  // namespace bracket
