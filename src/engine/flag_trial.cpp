#include "engine/flag_trial.hpp"

#include "base/masking.hpp"
#include "base/os/elf.hpp"
#include "llama/command_line/layer.hpp"
#include "llama/command_line/renamed_flags.hpp"
#include "llama/server/invocation.hpp"
#include "llama/server/log.hpp"

namespace bracket {
namespace {

// Empty when it has none.
std::string complaint_about(Command command) {
  constexpr double k_limit_s = 10;
  const Environment outer = current_environment();
  command = launch_command(command, "", "1", outer);
  command.args.emplace_back("--version");
  command.stop.clear();
  const TempFolder folder;
  const auto exit =
      Process(invocation_of(command, outer), folder.path() / "version", known_secrets()).wait(k_limit_s);
  return exit && (exit->code != 0 || exit->signal != 0)
             ? "it says " + line_that_matters(read_log(folder.path() / "version"))
             : "";
}

Strings changed(const Strings& args, const Respelling& way) {
  Layer layer{args};
  layer.remove(way.remove);
  append(layer.args, way.add);
  return layer.args;
}

}  // namespace

bool refuses_its_flags(const Side& side) {
  const std::string complaint =
      side.is_local() && read_elf(side.command.program) ? complaint_about(side.command) : "";
  return !complaint.empty() && !contains(complaint, "--version");
}

std::optional<FlagFix> find_flag_fix(const Side& side, std::string complaint) {
  constexpr int k_most_flags = 12;
  Command command = side.command;
  FlagFix fix;
  for (int count = 0; count < k_most_flags; ++count) {
    const Strings args = command.args;
    const auto ways = respellings(complaint, args);
    if (ways.empty()) break;
    for (const Respelling& way : ways) {
      command.args = changed(args, way);
      complaint = side.is_local() ? complaint_about(command) : "";
      const auto next = respellings(complaint, command.args);
      if (!next.empty() && has(way.add, next.back().remove[0])) continue;
      for (const auto& flag : way.remove) add_once(fix.remove, flag);
      fix.add = changed(fix.add, way);
      break;
    }
  }
  return fix.remove.empty() ? std::nullopt : std::optional(fix);
}

}  // namespace bracket
