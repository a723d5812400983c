#include "base/masking.hpp"
#include "engine/preflight.hpp"
#include "llama/command_line/drafting.hpp"
#include "llama/command_line/variables.hpp"
#include "llama/server/help.hpp"
#include "llama/server/invocation.hpp"
#include "llama/server/log.hpp"

namespace bracket {
namespace {

// Those that the side takes over from the caller's shell, where the other side may set its own.
std::string inherited_variables(const Command& command, const Environment& outer) {
  Strings inherited;
  for (const auto& [name, value] : invocation_of(command, outer).env) {
    if (name.starts_with("LLAMA_ARG_") && !command.env.contains(name))
      inherited.push_back(name + "=" + (bears_on_server(name) ? value : std::string(k_mask)));
  }
  return inherited.empty() ? "none" : join(inherited, " ");
}

}  // namespace

void describe_settings(ServerInfo& info, const Arm& arm, const Run& run, std::string_view help) {
  const Environment outer = current_environment();
  const Command& command = arm.side->command;
  info.asks_for_drafts = !arm.side->url && draft_request(command, outer).is_made;
  info.drafts = arm.has_drafted;
  info.thinks = arm.has_thought;
  info.media = arm.props.media;
  auto& settings = info.settings = arm.props.settings;
  if (!arm.props.model_path.empty()) settings["model file"] = base_name(arm.props.model_path);
  if (const auto layers = run.launch(arm.launch).gpu_layers) settings["GPU layers"] = std::to_string(*layers);
  if (!arm.side->is_local()) return;
  settings["config file"] = config_files(read_log(arm.server->log()));
  settings["inherited variables"] = inherited_variables(command, outer);
  if (const std::string backends = backends_of(info.build); !backends.empty())
    settings["GPU backends"] = backends;
  if (run.plan().compares()) info.defaults = defaults_in(help, command, outer);
}

}  // namespace bracket
