#include "llama/requests/codes.hpp"

#include "base/lists.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace bracket {

Codes make_codes(std::uint64_t seed, std::string_view id) {
  Random random(seed, id);
  Codes codes;
  for (auto& code : codes) code = std::to_string(10'000 + random.below(90'000));
  return codes;
}

std::string plant(std::string text, const Codes& codes) {
  const auto sentence = [&](std::size_t i, const char* door) {
    return fmt::format("\nThe {} door code is {}.\n", door, codes.at(i));
  };
  const auto blank_after = [&](std::size_t at) {
    const std::size_t blank = text.find_first_of(" \n", at);
    return blank < at + 40 ? blank : utf8_floor(text, at);
  };
  text.insert(blank_after(text.size() / 2), sentence(1, "side"));
  text.insert(blank_after(std::min<std::size_t>(20, text.size() / 4)), sentence(0, "front"));
  text += sentence(2, "back");
  return text;
}

std::vector<int> find_codes(std::string_view reply, const Codes& codes) {
  return mapped(codes, [&](const auto& code) { return contains(reply, code) ? 1 : 0; });
}

}  // namespace bracket
