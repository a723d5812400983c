#include "llama/requests/repetition.hpp"

#include <unordered_set>

namespace bracket {
namespace {

// About ten tokens. Bytes, because not every script has spaces.
constexpr std::size_t k_window = 40;

std::vector<std::string_view> windows_of(std::string_view text) {
  std::vector<std::string_view> windows;
  for (std::size_t at = 0; at + k_window <= text.size(); ++at) windows.push_back(text.substr(at, k_window));
  return windows;
}

}  // namespace

bool is_looping(std::string_view reply) {
  const auto windows = windows_of(reply);
  const std::unordered_set<std::string_view> distinct(windows.begin(), windows.end());
  return 10 * distinct.size() < 6 * windows.size();
}

bool repeats_earlier(std::string_view reply, std::string_view prompt,
                     const std::vector<std::string_view>& earlier) {
  const auto windows = windows_of(reply);
  std::unordered_set<std::string_view> unseen(windows.begin(), windows.end());
  const std::size_t all = unseen.size();
  for (const auto window : windows_of(prompt)) unseen.erase(window);
  const std::size_t own = unseen.size();
  for (const auto text : earlier) {
    for (const auto window : windows_of(text)) unseen.erase(window);
  }
  return 2 * (own - unseen.size()) > all;
}

}  // namespace bracket
