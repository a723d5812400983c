#pragma once

#include <string>
#include <string_view>
#include <vector>

// YAML as a plain tree that knows its lines. Aliases and merge keys are resolved, and a scalar stays the text
// that was typed, so that `on` and `010` reach a server unchanged.
namespace bracket {

constexpr std::size_t k_largest_yaml = 1U << 20U;

struct Yaml {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  int line = 0;     // of its key, in a map
  std::string key;  // in a map
  std::string text;
  bool is_quoted = false;
  std::vector<Yaml> items;

  bool is(Kind other) const { return kind == other; }
  // Null when this is no map, or lacks the key.
  const Yaml* find(std::string_view name) const;
};

// Throws InputError, naming `file` and the line.
Yaml parse_yaml(const std::string& text, const std::string& file);

// A scalar that reads back as `text`, on one line.
std::string yaml_scalar(std::string_view text);

}  // namespace bracket
