#include "run/prepare.hpp"

#include "plan/drafting.hpp"
#include "server/invocation.hpp"

namespace bracket {
namespace {

std::string help_of(Command command, const Environment& outer) {
  constexpr double k_limit_s = 60;  // a CUDA build looks for its devices first
  if (command.wrapping == Wrapping::none) command.args.clear();
  command.args.emplace_back("--help");
  command.stop.clear();
  const TempFolder folder;
  // The fork's exit code is 1 here.
  Process(invocation_of(launch_command(command, "", "1", outer), outer), folder.path() / "help", {})
      .wait(k_limit_s);
  const std::string text = read_file(folder.path() / "help", 1U << 20U).value_or("");
  return text.find("--port") == std::string::npos ? "" : text;
}

}  // namespace

void spell_mtp_flags(Plan& plan, const Environment& outer) {
  std::map<std::string, std::string> helps;
  const auto spell = [&](std::vector<Side>& sides) {
    for (auto& side : sides) {
      if (!side.command.mtp_depth) continue;
      const std::string build = side.is_local() ? side.command.program : command_line(side.command);
      if (side.command.mtp_depth > 0 && !helps.contains(build)) helps[build] = help_of(side.command, outer);
      spell_mtp_depth(side, side.command.mtp_depth > 0 ? helps[build] : "", outer);
    }
  };
  spell(plan.sides);
  for (auto& model : plan.models) spell(model.sides);
}

Inputs take_inputs(Model& model) {
  Checks& checks = model.checks;
  Inputs inputs = load_inputs(checks);
  for (const auto& tool_case : inputs.cases)
    checks.tool_cases += checks.includes(Check::tools) && tool_case.is_for(Check::tools) ? 1 : 0;
  for (const auto& task : inputs.tasks) {
    checks.spec.tasks.push_back(task.name);
    if (task.is_also_long) checks.spec.long_tasks.push_back(task.name);
  }
  if (checks.spec.long_tasks.empty()) checks.spec.long_tasks = checks.spec.tasks;
  return inputs;
}

}  // namespace bracket
