#include "flows/job/shell_commands.hpp"

#include "base/clock.hpp"
#include "base/os/interrupt.hpp"
#include "base/units.hpp"
#include "llama/command_line/shown.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_output = 1U << 20U;

std::string wait_for(ShellRun& run, const ShellCommand& command) {
  for (const double deadline = now_s() + command.limit_s; !run.exit(); pause_for(0.01)) {
    if (now_s() < deadline && !interrupted()) continue;
    const std::string what =
        interrupted() ? "was interrupted" : "had not ended after " + format_seconds(command.limit_s);
    if (command.is_left_running)
      return what + ", and is left running; start a server in the background, with &";
    run.kill();
    return what + ", and was killed";
  }
  const Exit exit = run.exit().value_or(Exit());
  return exit.succeeded() ? "" : describe(exit);
}

}  // namespace

ShellResult run_shell(const ShellCommand& command) {
  ShellRun run(command.text, command.env, command.input);
  masked_shell(command.text);  // so that what it hides is known, should the command print it
  ShellResult result{wait_for(run, command), masked_output(run.output(k_most_output))};
  if (const std::string_view said = trim(result.output); !result.problem.empty() && !said.empty())
    result.problem += ": " + shorten(said.substr(said.rfind('\n') + 1), 300);
  return result;
}

ShellResult run_around(const std::string& name, const std::string& text, const Environment& env) {
  // Stopping or starting a service can take as long as loading a large model.
  constexpr double k_limit_s = 600;
  ShellResult result = run_shell({text, k_limit_s, name == "after", env});
  if (!result.problem.empty()) result.problem = fmt::format("the {} command {}", name, result.problem);
  return result;
}

}  // namespace bracket
