#include "llama/server/failure.hpp"

#include "llama/server/log.hpp"

namespace bracket {
namespace {

std::string shortage_ahead(const Cause& cause) {
  return cause.lacked_memory.empty() ? "" : shortage_text(cause.lacked_memory) + ", and ";
}

}  // namespace

Cause cause_of_exit(const Exit& exit, std::string_view recent_log, std::string_view log) {
  if (exit.start_error != 0) return {.exit = exit};
  // What a server happened to say before a signal, such as its last good request, would read as the cause.
  const std::string line = line_that_matters(recent_log, signal_name(exit).empty());
  return {.exit = exit,
          .log_line = line,
          .lacked_memory = lacking_memory(line, log),
          .port_was_taken = lacks_port(line)};
}

std::string shortage_text(std::string_view lacked_memory) {
  return fmt::format("ran out of {}", lacked_memory);
}

std::string exit_text(const Cause& cause) {
  const Exit exit = cause.exit.value_or(Exit());
  if (exit.start_error != 0) return describe(exit);
  return describe(exit) + (cause.log_line.empty() ? ", and logged nothing about it" : ": " + cause.log_line);
}

ServerFailure failure_by(Cause cause) {
  return {shortage_ahead(cause) + exit_text(cause), std::move(cause)};
}

ServerFailure failure_without_log_by(Cause cause) {
  cause.log_line.clear();
  return {shortage_ahead(cause) + describe(cause.exit.value_or(Exit())), std::move(cause)};
}

}  // namespace bracket
