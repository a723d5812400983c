#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/os/process.hpp"

namespace bracket {

// What is known of why a server did not start, or stopped serving.
struct Cause {
  std::optional<Exit> exit;   // of a process that we launched, once it has ended
  std::string log_line;       // the line of its log that says why
  std::string lacked_memory;  // which kind ran out, such as "GPU memory (CUDA)"; empty if none did
  bool port_was_taken = false;
  bool stopped_answering = false;  // it refuses connections, and we cannot see its process
};

// Decisions rest on `cause`. The `detail` is for people, and follows "it": "exited with code 1: ...".
struct ServerFailure {
  std::string detail;
  Cause cause;
};

// `log` is all that the server wrote, and `recent_log` the part since it was last seen to work.
Cause cause_of_exit(const Exit& exit, std::string_view recent_log, std::string_view log);

// "ran out of host memory".
std::string shortage_text(std::string_view lacked_memory);
// For a cause with an exit: "exited with code 1: its last words".
std::string exit_text(const Cause& cause);
// Both of these, as far as they apply.
ServerFailure failure_by(Cause cause);
// For when the log may quote the user's text.
ServerFailure failure_without_log_by(Cause cause);

}  // namespace bracket
