#include "llama/command_line/secrets.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "llama/command_line/ini_file.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/variables.hpp"
#include "llama/command_line/wrapped.hpp"

namespace bracket {
namespace {

// A variable may only sound like a secret, so its value must look like one too.
constexpr std::size_t k_shortest_token = 12;

// `joint` is what stands between the name and its value.
bool announces_secret(const std::string& name, std::string_view joint) {
  const bool is_assigned = joint.find_first_of("=:") != std::string_view::npos;
  if (is_one_of(name, {"bearer", "-hft"})) return true;
  if ((!is_assigned && !name.starts_with("--")) || contains(name, "os_token") || contains(name, "cache_key"))
    return false;
  constexpr std::array k_endings = {"_key", "-key", "apikey", "token", "secret", "password"};
  return name == "key" || std::ranges::any_of(k_endings, [&](const char* it) { return name.ends_with(it); });
}

// The token in https://TOKEN@host, the password in //me:X@host, and the signature in ...?sig=X.
void note_secrets_in_url(std::string_view address, bool is_http) {
  const std::string_view origin = address.substr(0, address.find_first_of("/?#"));
  if (const auto at = origin.rfind('@'); at != std::string_view::npos) {
    const std::string_view user = origin.substr(0, at);
    if (contains(user, ":")) keep_secret(user.substr(user.find(':') + 1));
    if (const std::string_view name = user.substr(0, user.find(':'));
        is_http && (name == user || name.size() >= k_shortest_token))
      keep_secret(name);
  }
  const std::string_view query = address.substr(std::min(address.find('?'), address.size()));
  if (query.size() > k_shortest_token && query != "?download=true") keep_secret(query.substr(1));
  for (const auto& field : split(query, '&')) {
    if (const std::string value = field.substr(field.find('=') + 1); value.size() >= k_shortest_token)
      keep_secret(value);
  }
}

// As it is spelt, with its quotes. `opening` is a quote that stands ahead of the name.
std::string_view spelt_value(std::string_view text, char opening) {
  const bool is_inside = opening == '"' || opening == '\'';
  if (is_inside) return text.substr(0, text.find_first_of(std::array{opening, '\n', '\0'}.data()));
  std::size_t end = 0;
  while (end < text.size() && !contains(" \t\r\n;&|", text.substr(end, 1))) {
    const auto closing = text[end] == '"' || text[end] == '\'' ? text.find(text[end], end + 1) : end;
    end = closing == std::string_view::npos ? end + 1 : closing + 1;
  }
  return text.substr(0, end);
}

void note_assignments_in(std::string_view text) {
  for (auto equals = text.find('='); equals != std::string_view::npos; equals = text.find('=', equals + 1)) {
    const std::size_t start = equals == 0 ? 0 : text.find_last_not_of(k_name_letters, equals - 1) + 1;
    const std::string name(text.substr(start, equals - start));
    const char before = start == 0 ? ' ' : text[start - 1];
    const bool is_own_word =
        contains(" \t\n\"'=,;(", {&before, 1}) && !text.substr(0, start).ends_with("-D ");
    if (!is_own_word || !is_assignment(name + "=") || !is_in_capitals(name) || bears_on_server(name) ||
        has(build_variables(), name))
      continue;
    const std::string_view value = spelt_value(text.substr(equals + 1), before);
    if (value.starts_with('$')) continue;
    keep_private(name, value);
    if (value.size() > 2 && value.front() == value.back() && contains("\"'", value.substr(0, 1)))
      keep_private(name, value.substr(1, value.size() - 2));
  }
}

}  // namespace

Strings read_key_file(const std::string& path) {
  const fs::path folder = fs::path(expand_home(path)).parent_path();
  std::error_code ignored;
  if (!fs::exists(expand_home(path), ignored)) {
    keep_secret(is_folder(folder) ? base_name(path) : path);
    throw InputError(
        "--api-key-file names no file{}; give the file that holds the key, or the key itself with --api-key",
        is_folder(folder) ? " in " + folder.string() : "");
  }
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
  // Behind ssh, the value still has its quotes.
  std::erase_if(lists.emplace_back(variable(variables_of({.args = words}), "LLAMA_API_KEY")),
                [](char letter) { return letter == '"' || letter == '\''; });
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

std::string setup_text(const std::string& path) {
  std::string text = read_text_file(path, "the side", 1U << 20U);
  note_secrets_in(text);
  return text;
}

void note_secrets_of(const std::vector<Side>& sides, const Environment& outer) {
  keep_secret(variable(outer, "HF_TOKEN"));
  for (const auto& side : sides) {
    keep_secret(side.api_key);
    if (side.url) continue;
    for (const auto& key : server_api_keys(side.command, outer)) keep_secret(key);
    for (const auto& key : flag_values(delivered_words(side.command), {"--hf-token", "-hft"}))
      keep_secret(key);
    keep_secret(variable(side.command.env, "HF_TOKEN"));
    note_secrets_of(variables_of(side.command));
    // A command that was read from a script or a running server has been through no other search.
    for (const auto& word : side.command.args) {
      if (contains(word, "://")) note_secrets_in(word);
    }
  }
  for (const auto& side : sides) {
    const Command shown = masked(side.command);
    make_public(
        masked(join(shown.args, " ") + " " + join(assignments(shown.env), " ") + " " + side.own_model));
  }
}

void note_secrets_of(const Environment& env) {
  for (const auto& [name, value] : env) {
    if (!is_shown(name, value) && !has(build_variables(), name)) keep_private(name, value);
    if (bears_on_server(name) && contains(value, "://")) note_secrets_in(value);
    if (is_secret_name(name) && value.size() >= k_shortest_token && !is_file(value) && !is_folder(value))
      keep_secret(value);
  }
}

void note_secrets_in(std::string_view lines) {
  const std::string joined = replace_all(replace_all(lines, "\\\r\n", " "), "\\\n", " ");
  note_assignments_in(joined);
  std::string_view text = joined;
  constexpr std::string_view k_name = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
  const auto take = [&](std::size_t length) {
    return std::exchange(text, text.substr(std::min(length, text.size()))).substr(0, length);
  };
  for (std::string name; !text.empty();) {
    // In "Authorization: Basic KEY", any word may name the scheme.
    const bool is_scheme = name == "authorization";
    name = lower(take(text.find_first_not_of(k_name)));
    const std::string_view joint =
        take(text.find_first_not_of(name.starts_with('-') ? " \t\n=:\"'\\" : " \t=:\"'\\"));
    if (name.empty() && joint.empty()) take(1);
    const bool is_address = joint == ":" && text.starts_with("//");
    const bool is_announced = announces_secret(name, joint) || (is_scheme && joint == " ");
    if (joint.empty() || (!is_address && !is_announced)) continue;
    const std::string_view value = text.substr(0, text.find_first_of(" \t\r\n\"'\\,;&|<>(){}[]"));
    if (is_address)
      note_secrets_in_url(text.substr(2, text.find_first_of(" \t\r\n\"'\\") - 2), name.starts_with("http"));
    else if (!value.starts_with('$') && !value.starts_with('-') && !is_file(value))
      keep_secret(value);
  }
}

}  // namespace bracket
