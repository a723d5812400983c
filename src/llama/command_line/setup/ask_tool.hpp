#pragma once

#include "base/environment.hpp"

namespace bracket {

struct ToolAnswer {
  bool ok = false;  // it is installed, and has succeeded
  std::string text;
  std::string complaints;
};

// Puts a question that changes nothing to systemctl, compose or a container's engine. `words[0]` is looked up
// on the PATH of `env`.
ToolAnswer ask_tool(const Strings& words, const Environment& env, const std::string& folder = "");

}  // namespace bracket
