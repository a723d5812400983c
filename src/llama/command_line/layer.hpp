#pragma once

#include <optional>

#include "base/environment.hpp"

namespace bracket {

// What one place, such as a probe, a roster or the command line, adds to a server's command.
struct Layer {
  Strings args;
  Environment env;
  Strings prefix;  // numactl and the like
  std::optional<int> mtp_depth;
  bool tries_drafters = false;
  Strings notes;  // on what has given way

  bool operator==(const Layer&) const = default;

  // `upper` wins. Mostly it is enough that its flags come last; what would hold against them is taken out.
  void add(const Layer& upper);
  // For parts of one rank, where neither gives way.
  void join(const Layer& other);
  // Takes out every spelling of these flags, with their values and their variables. Gives the flags that it
  // found.
  Strings remove(const Strings& flags);
};

// Whether the server would go on heeding this variable in spite of the flags.
bool holds_against(const std::string& variable_name, const Strings& args);

}  // namespace bracket
