#include "engine/step_tools.hpp"

#include "engine/allowance.hpp"
#include "engine/preflight.hpp"
#include "llama/server/help.hpp"

namespace bracket {

void StepTools::announce(const LaunchStep& step, std::string_view work) const {
  progress.begin(fmt::format("{}{}: {}", about(step.model), join(step.sides, " and "), work));
}

std::vector<Arm> StepTools::start(const LaunchStep& step, const Side& side,
                                  const std::string& model_file) const {
  std::vector<Arm> arms;
  arms.push_back(launcher.start(side, step.model, model_file, step.purpose, 0));
  launcher.work_until(cutoff_s(run(), step, launcher.clock()));
  return arms;
}

CheckContext StepTools::context_for(const Model& model, std::vector<Arm>& arms,
                                    const Bracket* bracket) const {
  static const Bracket k_none;
  return {"scripted",
          folder,
          model,
          bracket != nullptr ? *bracket : k_none,
          arms,
          [this] { return launcher.clock(); },
          [this](const std::string& check, const std::string& detail) { progress.show(check, detail); },
          [this](Arm& arm) { launcher.restart(arm); }};
}

std::vector<const Check*> StepTools::checks_with_cases(const Model& model) const {
  return filtered(checks.in_run_order(&model.checks), [](const Check* it) { return it->has_users_cases(); });
}

void StepTools::add_server_info(const Arm& arm, Pace pace) const {
  const Launch& launch = run().launch(arm.launch);
  pace.launch_s = launch.ready_s - launch.started_s;
  ServerInfo info{launch.side,       launch.model, launch.command, launcher.identify(arm),
                  arm.props.context, {},           pace,           arm.props.model_path};
  if (!is_scripted(launch.purpose)) describe_settings(info, arm, run(), launcher.help(*arm.side));
  const auto& sides = plan().sides_for(plan().model(launch.model));
  const Side& own = plan().side(launch.side, plan().model(launch.model));
  if (own.live && own.live->is_its_build && !own.live->build_id.empty() &&
      info.build.id != own.live->build_id)
    throw RunError(
        "the copy of your running server has loaded other libraries than that server has; give the old "
        "build as a folder, or as git:COMMIT");
  if (&own != &sides.front())
    info.lost_variables =
        lost_variables(launcher.help(sides.front()), launcher.help(own), own.command, current_environment());
  if (&own != &sides.front() && !is_tiny(launch.purpose))
    info.old_defaults =
        old_defaults(launcher.help(sides.front()), launcher.help(own), own.command, current_environment());
  folder.add_server_info(std::move(info));
}

}  // namespace bracket
