#pragma once

#include <cstddef>
#include <span>
#include <string>

// The guard is a forked copy of ourselves that stands between us and one server. It notices our death, even
// by SIGKILL, as the end of a socket, and then takes down the server and everything that the server started.
// A parent-death signal alone would reach only a direct child, not a server behind a wrapper script.
namespace bracket {

struct GuardSetup {
  char* const* argv;
  char* const* envp;
  const char* folder;                    // or null
  int control;                           // our end is the other half of this socket
  int log;                               // receives the server's stdout and stderr
  std::span<const std::string> secrets;  // overwritten with asterisks on their way into the log
  char* const* stop_argv;                // empty when there is no stop command
};

struct GuardMessage {
  enum class Kind { not_started, ignored_stop, ended };
  Kind kind;
  int value;  // errno, or the wait status
};

// Sent to the guard to ask for an orderly stop.
constexpr char k_stop_request = 's';
// Sent once the server is known to be ours.
constexpr char k_serving_notice = 'r';

// Call straight after fork(). Other threads may have held locks, so it neither allocates nor throws.
[[noreturn]] void run_guard(const GuardSetup& setup);

}  // namespace bracket
