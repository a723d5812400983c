#include "llama/requests/text_flaws.hpp"

#include <array>

#include "base/text.hpp"

namespace bracket {

bool is_stuck(std::string_view text) {
  constexpr std::size_t k_longest_unit = 16;
  constexpr std::size_t k_repeats = 12;
  constexpr std::size_t k_shortest_tail = 20;
  for (std::size_t unit = 1; unit <= k_longest_unit; ++unit) {
    const std::size_t length = std::max(unit * k_repeats, k_shortest_tail);
    if (length > text.size()) break;
    const std::string_view tail = text.substr(text.size() - length);
    if (tail.substr(unit) == tail.substr(0, length - unit)) return true;
  }
  return false;
}

bool is_gibberish(std::string_view text) {
  constexpr std::size_t k_few_lines = 200;
  const std::string spaced = " " + lower(replace_all(text, "\n", " "));
  constexpr std::array k_common = {" the ", " a ", " of ", " and ", " is ", " to ", " in ", " it "};
  const bool has_words =
      std::ranges::any_of(k_common, [&](const char* word) { return contains(spaced, word); });
  return replace_all(text, "\uFFFD", "").size() + 6 < text.size() ||
         (text.size() > k_few_lines && !has_words);
}

bool is_wordless(std::string_view text) {
  constexpr std::ptrdiff_t k_fewest_bytes = 32;
  const auto in_words =
      std::ranges::count_if(text, [](unsigned char byte) { return byte >= 0x80 || std::isalnum(byte) != 0; });
  return std::ssize(text) >= k_fewest_bytes && 4 * in_words < std::ssize(text);
}

std::string leaked_marker(std::string_view text) {
  constexpr std::size_t k_longest_marker = 40;
  for (const char* marker :
       {"</s>", "<eos>", "<end_of_turn>", "<start_of_turn>", "<turn|>", "[INST]", "[/INST]"}) {
    if (contains(text, marker)) return marker;
  }
  for (const std::string bar : {"|", "\uFF5C"}) {
    for (auto at = text.find("<" + bar); at != std::string_view::npos; at = text.find("<" + bar, at + 1)) {
      const std::string_view rest = text.substr(at, k_longest_marker);
      const std::string_view marker = rest.substr(0, rest.find('>') + 1);
      if (marker.ends_with(bar + ">") && !contains(marker, " ")) return std::string(marker);
    }
  }
  return "";
}

}  // namespace bracket
