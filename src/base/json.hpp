#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/json_fwd.hpp"

// For .cpp files only: the JSON library is slow to compile.

namespace bracket {

// The library's ordered map copies every value, to its full depth, each time that it grows.
template <class Key, class Value, class... Rest>
struct JsonMembers : nlohmann::ordered_map<Key, Value, Rest...> {
  using nlohmann::ordered_map<Key, Value, Rest...>::ordered_map;
  JsonMembers() { this->reserve(8); }
};

// Copying and printing recurse, so deeper input is refused instead of overflowing the stack.
constexpr int k_deepest_json = 100;
bool is_nested_too_deeply(std::string_view text);

// Nothing when the text is not JSON, or is nested too deeply.
std::optional<Json> parse_json(std::string_view text);
// Never throws: broken UTF-8 becomes U+FFFD.
std::string to_text(const Json& value, int indent = -1);

// Servers omit, null and retype fields, so these look-ups tolerate all three.
const Json& member(const Json& object, const char* key);
std::string string_at(const Json& object, const char* key);
std::optional<double> number_at(const Json& object, const char* key);
std::optional<int> count_at(const Json& object, const char* key);

}  // namespace bracket
