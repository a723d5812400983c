#include "run/prepare.hpp"

#include "command/drafting.hpp"
#include "run/launcher.hpp"
#include "server/help.hpp"
#include "server/invocation.hpp"

namespace bracket {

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

AllInputs prepare(const CheckList& checks, Plan& plan) {
  AllInputs inputs;
  for (auto& model : plan.models) {
    check_model_files(plan, model);
    Inputs own = load_inputs(checks, model.checks);
    if (model.label.empty()) model.label = ask_model_name(plan);
    inputs[model.label] = std::move(own);
  }
  spell_mtp_flags(plan, current_environment());
  return inputs;
}

}  // namespace bracket
