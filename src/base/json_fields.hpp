#pragma once

#include <map>
#include <stdexcept>
#include <vector>

#include "base/json.hpp"
#include "base/names.hpp"

// For .cpp files only. BRACKET_FIELDS(Type, a, b) names a struct's fields once, for writing and reading.
// A field that a file lacks keeps its default, and one that we do not know is passed over, so fields can be
// added without a new format.

// A field's key is its name, unless it is written as (member, "key"). Released keys never change.
#define BRACKET_WITH_KEY(member, key) ~, (key, object.member)
#define BRACKET_SECOND_OF(first, second, ...) second
#define BRACKET_SECOND(...) BRACKET_SECOND_OF(__VA_ARGS__, ~)
#define BRACKET_FIELD(field) visit BRACKET_SECOND(BRACKET_WITH_KEY field, (#field, object.field));
#define BRACKET_FIELDS(Type, ...)                                         \
  template <class Object, class Visit>                                    \
  requires std::is_same_v<std::remove_const_t<Object>, Type>              \
  void for_each_field(Object& object, Visit visit) {                      \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(BRACKET_FIELD, __VA_ARGS__)) \
  }

namespace bracket {

template <class Value>
inline constexpr bool k_is_optional = false;
template <class Value>
inline constexpr bool k_is_optional<std::optional<Value>> = true;
template <class Value>
inline constexpr bool k_is_vector = false;
template <class Value>
inline constexpr bool k_is_vector<std::vector<Value>> = true;

template <class Value>
inline constexpr bool k_is_plain =
    std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string> || std::is_same_v<Value, Json> ||
    std::is_same_v<Value, std::map<std::string, std::string>> ||
    std::is_same_v<Value, std::map<std::string, double>>;

// Where `hooks` has a write or a read for a type, that takes the place of its fields.
struct NoHooks {};

template <class Value, class Hooks = NoHooks>
Json encode(const Value& value, const Hooks& hooks = {}) {
  Json json;
  if constexpr (requires { hooks.write(value); }) {
    json = hooks.write(value);
  } else if constexpr (k_is_plain<Value>) {
    json = value;
  } else if constexpr (std::is_enum_v<Value>) {
    json = name_of(value);
  } else if constexpr (k_is_optional<Value>) {
    if (value) json = encode(*value, hooks);
  } else if constexpr (k_is_vector<Value>) {
    json = Json::array();
    for (const auto& item : value) json.push_back(encode(item, hooks));
  } else {
    for_each_field(value, [&](const char* key, const auto& field) { json[key] = encode(field, hooks); });
  }
  return json;
}

// Throws a std::exception for a value of the wrong type.
template <class Value, class Hooks = NoHooks>
void decode(const Json& json, Value& value, const Hooks& hooks = {}) {
  if constexpr (requires { hooks.read(json, value); }) {
    hooks.read(json, value);
  } else if constexpr (k_is_plain<Value>) {
    value = json.get<Value>();
  } else if constexpr (std::is_enum_v<Value>) {
    const auto known = from_name<Value>(json.get<std::string>());
    if (!known) throw std::invalid_argument("unknown value " + to_text(json));
    value = *known;
  } else if constexpr (k_is_optional<Value>) {
    value = typename Value::value_type();
    decode(json, *value, hooks);
  } else if constexpr (k_is_vector<Value>) {
    value.clear();
    for (const auto& item : json) decode(item, value.emplace_back(), hooks);
  } else {
    if (!json.is_object()) throw std::invalid_argument("an object was expected");
    for_each_field(value, [&](const char* key, auto& field) {
      if (const Json& item = member(json, key); !item.is_null()) decode(item, field, hooks);
    });
  }
}

}  // namespace bracket
