#pragma once

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

// For .cpp files only: reading one value of a scenario file.

namespace bracket {

// A value with its place in the file.
struct ScenarioNode {
  const Json& json;
  const std::string& source;
  std::string path;

  [[noreturn]] void refuse(const std::string& cause) const {
    throw InputError("scenario '{}', at {}: {}", source, path.empty() ? "the top" : path, cause);
  }
  template <class First, class... Rest>
  [[noreturn]] void refuse(fmt::format_string<const First&, const Rest&...> format, const First& first,
                           const Rest&... rest) const {
    refuse(fmt::format(format, first, rest...));
  }

  void require(bool holds, std::string_view wanted) const {
    if (!holds)
      refuse(json.is_null() ? fmt::format("it is missing; give {}", wanted)
                            : fmt::format("{} will not do; give {}", shorten(to_text(json), 40), wanted));
  }

  explicit operator bool() const { return !json.is_null(); }
  ScenarioNode operator[](const char* key) const {
    return {member(json, key), source, path.empty() ? key : path + "." + key};
  }

  // A typo in a key would change the experiment, so none is passed over.
  const ScenarioNode& object(const Strings& keys) const {
    require(json.is_object(), "an object");
    for (const auto& item : json.items()) {
      if (!has(keys, item.key()))
        refuse("key '{}' is unknown; {}", shorten(item.key(), 40),
               suggestion(item.key(), keys, "the keys here are " + join(keys, ", ")));
    }
    return *this;
  }

  std::vector<ScenarioNode> items() const {
    require(json.is_null() || json.is_array(), "a list");
    std::vector<ScenarioNode> nodes;
    nodes.reserve(json.size());
    for (std::size_t i = 0; i < json.size(); ++i)
      nodes.push_back({json[i], source, fmt::format("{}[{}]", path, i)});
    return nodes;
  }

  std::string text() const {
    require(json.is_string(), "a string");
    return json.get<std::string>();
  }
  std::string text_or_empty() const { return json.is_null() ? "" : text(); }

  std::optional<bool> flag() const {
    require(json.is_null() || json.is_boolean(), "true or false");
    return json.is_null() ? std::nullopt : std::optional(json.get<bool>());
  }
};

}  // namespace bracket
