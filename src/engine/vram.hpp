#pragma once

#include <optional>

#include "base/environment.hpp"

namespace bracket {

// How much of a server's GPUs was in use before it was launched.
class VramMark {
 public:
  // `env` is the server's.
  explicit VramMark(Environment env);

  // By how much the use has risen since; nothing where it cannot be read.
  std::optional<double> rise_mib() const;
  // A driver frees a server's memory some time after its exit, and --fit would count it as taken. Gives what
  // has still not come back after the longest wait.
  std::optional<double> wait_for_return() const;

 private:
  Environment m_env;
  std::optional<double> m_used_mib;
};

}  // namespace bracket
