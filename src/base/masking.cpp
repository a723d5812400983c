#include "base/masking.hpp"

#include <filesystem>
#include <map>
#include <mutex>

#include "base/environment.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_shortest_secret = 6;
constexpr std::size_t k_shortest_private = 8;
constexpr std::size_t k_longest_path = 4096;

struct SecretList {
  std::mutex mutex;
  Strings keys;
  Strings values;
  std::map<std::string, Strings, std::less<>> variables;
};

SecretList& secret_list() {
  static SecretList list;
  return list;
}

void add_longest_first(Strings& list, std::string_view text) {
  if (has(list, text)) return;
  list.emplace(std::ranges::find_if(list, [&](const auto& it) { return it.size() < text.size(); }), text);
}

bool is_name_letter(char letter) {
  return k_name_letters.find(letter) != std::string_view::npos;
}

bool is_existing_path(std::string_view text) {
  std::error_code ignored;
  return text.size() < k_longest_path && std::filesystem::exists(text, ignored);
}

void add_spellings(Strings& list, std::string_view text) {
  const auto in_json = [&](bool is_ascii) {
    const std::string quoted = Json(text).dump(-1, ' ', is_ascii, Json::error_handler_t::replace);
    return quoted.substr(1, quoted.size() - 2);
  };
  const std::string in_url = url_encoded(text);
  for (const std::string& spelling :
       {std::string(text), in_json(false), in_json(true), replace_all(in_json(true), "/", "\\/"),
        replace_all(replace_all(in_json(true), "\\", "\\\\"), "\"", "\\\""), in_url,
        replace_all(in_url, "%2F", "/"), replace_all(text, "'", "'\\''"), printable(text)})
    add_longest_first(list, spelling);
}

// A short word or a number may be in any log, and the log must stay readable.
bool is_telling(std::string_view value) {
  constexpr std::size_t k_longest_word = 11;
  const bool is_word = value.size() <= k_longest_word &&
                       value.find_first_not_of("abcdefghijklmnopqrstuvwxyz") == std::string_view::npos;
  return value.size() >= k_shortest_private && !is_word && value != "127.0.0.1" && !is_existing_path(value);
}

bool is_in_path(std::string_view text, std::size_t at, std::string_view secret) {
  constexpr std::string_view k_bounds = " \t\r\n=:,'\"";
  const std::size_t start = text.find_last_of(k_bounds, at) + 1;
  const std::string_view word = text.substr(start, text.find_first_of(k_bounds, at + secret.size()) - start);
  return std::ranges::any_of(std::array{word, text},
                             [&](std::string_view path) { return path != secret && is_existing_path(path); });
}

void mask_each(std::string& text, const Strings& secrets) {
  for (const auto& secret : secrets) {
    for (auto at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
      if (!is_in_path(text, at, secret)) text.replace(at, secret.size(), k_mask);
    }
  }
}

void mask_assignments(std::string& text, const SecretList& list) {
  for (auto equals = text.find('='); equals != std::string::npos; equals = text.find('=', equals + 1)) {
    std::size_t start = equals;
    while (start > 0 && is_name_letter(text[start - 1])) --start;
    const auto known = list.variables.find(std::string_view(text).substr(start, equals - start));
    if (known == list.variables.end()) continue;
    const std::string_view rest = std::string_view(text).substr(equals + 1);
    const std::string* value = find_or_null(known->second, [&](const std::string& it) {
      return rest.starts_with(it) && (rest.size() == it.size() || !is_name_letter(rest[it.size()]));
    });
    if (value != nullptr) text.replace(equals + 1, value->size(), k_mask);
  }
}

}  // namespace

void keep_secret(std::string_view secret) {
  if (secret.size() < k_shortest_secret || contains(secret, k_mask)) return;
  const std::scoped_lock lock(secret_list().mutex);
  if (!has(secret_list().keys, secret)) add_spellings(secret_list().keys, secret);
}

void keep_private(std::string_view name, std::string_view value) {
  if (value.empty() || contains(value, k_mask)) return;
  SecretList& list = secret_list();
  const std::scoped_lock lock(list.mutex);
  if (!name.empty()) add_longest_first(list.variables[std::string(name)], value);
  if (!has(list.values, value) && is_telling(value)) add_spellings(list.values, value);
}

void make_public(std::string_view text) {
  const std::scoped_lock lock(secret_list().mutex);
  std::erase_if(secret_list().values, [&](const std::string& it) { return contains(text, it); });
}

std::string masked(std::string_view text) {
  const std::scoped_lock lock(secret_list().mutex);
  std::string result(text);
  mask_assignments(result, secret_list());
  mask_each(result, secret_list().keys);
  return result;
}

std::string masked_output(std::string_view text) {
  std::string result = masked(text);
  const std::scoped_lock lock(secret_list().mutex);
  mask_each(result, secret_list().values);
  return result;
}

Strings known_secrets() {
  const SecretList& list = secret_list();
  const std::scoped_lock lock(secret_list().mutex);
  Strings all = list.keys;
  append(all, list.values);
  for (const auto& [name, values] : list.variables) {
    for (const auto& value : values) {
      if (value.size() + name.size() >= k_shortest_private && !has(list.values, value))
        all.push_back(fmt::format("{}={}", name, value));
    }
  }
  std::ranges::stable_sort(all, std::greater(), &std::string::size);
  return all;
}

}  // namespace bracket
