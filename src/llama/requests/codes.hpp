#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Codes that are planted in a prompt, and must come back.
namespace bracket {

using Codes = std::array<std::string, 3>;
constexpr std::array<const char*, 3> k_code_places = {"start", "middle", "end"};
constexpr std::string_view k_ask_for_codes = "List the three door codes above, and nothing before them.";

Codes make_codes(std::uint64_t seed, std::string_view id);

// The text with a sentence for each code: after its first words, in its middle, and at its end.
std::string plant(std::string text, const Codes& codes);

// 1 or 0 for each.
std::vector<int> find_codes(std::string_view reply, const Codes& codes);

}  // namespace bracket
