#pragma once

#include <string>
#include <vector>

#include "base/yaml.hpp"
#include "harness/check.hpp"
#include "llama/command_line/side.hpp"

namespace bracket {

// Reads single values of a probe file. All of it throws InputError, naming the file and the line.
struct ProbeValues {
  std::string file;    // for messages
  std::string folder;  // where its relative paths start
  const Environment& outer;
  const CheckList* checks = nullptr;  // for the keys of options

  std::string place(const Yaml& node) const;
  [[noreturn]] void refuse(const Yaml& node, std::string_view problem) const;
  template <class First, class... Rest>
  [[noreturn]] void refuse(const Yaml& node, fmt::format_string<const First&, const Rest&...> format,
                           const First& first, const Rest&... rest) const {
    refuse(node, fmt::format(format, first, rest...));
  }

  // Also refuses a key that is not one of `known`. Nothing at all counts as an empty map.
  void require_map(const Yaml& node, const Strings& known) const;

  // As typed, for what is split like a command line later.
  std::string raw(const Yaml& node) const;
  // With variables expanded.
  std::string text(const Yaml& node) const;
  std::string path(const Yaml& node) const;
  // One string, split like a command line, or a list.
  Strings words(const Yaml& node) const;
  // Words that are a server's flags.
  Strings flags(const Yaml& node) const;
  // Words as one line, to be split later.
  std::string command(const Yaml& node) const;
  Environment variables(const Yaml& node) const;
  // The keys args, env, prefix and mtp of a map. Files that the flags name are found from `base`.
  Layer layer(const Yaml& map, const std::string& base) const;
  OptionValue setting(const Yaml& node, OptionKind kind) const;
};

}  // namespace bracket
