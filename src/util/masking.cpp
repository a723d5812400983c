#include "util/masking.hpp"

#include <filesystem>
#include <mutex>

#include "util/lists.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_shortest_secret = 6;
constexpr std::size_t k_longest_path = 4096;

struct SecretList {
  std::mutex mutex;
  Strings longest_first;
};

SecretList& secret_list() {
  static SecretList list;
  return list;
}

bool is_in_path(std::string_view text, std::size_t at, std::string_view secret) {
  constexpr std::string_view k_bounds = " \t\r\n=:,'\"";
  const std::size_t start = text.find_last_of(k_bounds, at) + 1;
  const std::string_view word = text.substr(start, text.find_first_of(k_bounds, at + secret.size()) - start);
  return std::ranges::any_of(std::array{word, text}, [&](std::string_view path) {
    std::error_code ignored;
    return path != secret && path.size() < k_longest_path && std::filesystem::exists(path, ignored);
  });
}

}  // namespace

void keep_secret(std::string_view secret) {
  if (secret.size() < k_shortest_secret || contains(secret, k_mask)) return;
  auto& [mutex, secrets] = secret_list();
  const std::scoped_lock lock(mutex);
  add_once(secrets, std::string(secret));
  std::ranges::stable_sort(secrets, std::greater(), &std::string::size);
}

Strings known_secrets() {
  const std::scoped_lock lock(secret_list().mutex);
  return secret_list().longest_first;
}

std::string masked(std::string_view text) {
  const std::scoped_lock lock(secret_list().mutex);
  std::string result(text);
  for (const auto& secret : secret_list().longest_first) {
    for (auto at = result.find(secret); at != std::string::npos; at = result.find(secret, at + 1)) {
      if (!is_in_path(result, at, secret)) result.replace(at, secret.size(), k_mask);
    }
  }
  return result;
}

}  // namespace bracket
