#include "engine/tiny_models.hpp"

#include <deque>

#include "base/turns.hpp"
#include "engine/cases.hpp"

namespace bracket {
namespace {

const char* work_of(Purpose purpose) {
  if (is_confirming(purpose)) return "trying failures again";
  if (purpose == Purpose::derive) return "reading the chat template";
  return is_scripted(purpose) ? "testing known replies, on a tiny model"
                              : "testing requests, on a tiny model";
}

}  // namespace

const ScriptedSetup& TinyModels::scripted(const Side& side, const Model& model) {
  if (std::exchange(m_scripted_for, model.label) != model.label) m_scripted.clear();
  if (!m_scripted.contains(side.label))
    m_scripted.emplace(side.label, set_up_scripted_model(m_tools.folder, *model.checks.inputs, side, model));
  return m_scripted.at(side.label);
}

StandIn TinyModels::stand_in(const Side& side, const Model& model) {
  return set_up_stand_in(m_tools.folder, scripted(side, model), side, model);
}

void TinyModels::work(Purpose purpose, const Model& model, std::vector<Arm>& arms) const {
  const Arm& arm = arms.front();
  if (!arm.is_up()) return;
  CheckContext context = m_tools.context_for(model, arms);
  if (is_stand_in(purpose)) {
    if (is_confirming(purpose)) return run_retries(m_tools.checks, context);
    for (const Check* check : m_tools.checks_with_cases(model)) {
      if (check->has_stand_in_cases()) run_cases(*check, context);
    }
    return;
  }
  const ScriptedSetup& setup = m_scripted.at(arm.label());
  if (purpose == Purpose::derive) return derive_scripts(context, setup);
  ScriptPlayer player(context, setup);
  if (is_confirming(purpose)) return run_retries(m_tools.checks, context, &player);
  // Backwards, since the first check's cases are the ones that bring a server down.
  const auto checks = m_tools.checks.in_run_order(&model.checks);
  std::for_each(checks.rbegin(), checks.rend(), [&](const Check* check) {
    if (check->has_scripted_cases()) run_cases(*check, context, &player);
  });
}

void TinyModels::take(const LaunchStep& step, const Model& model) {
  m_tools.progress.expect_unknown(m_tools.budget_left_s());
  m_tools.announce(step, work_of(step.purpose));
  std::deque<StandIn> setups;
  std::deque<std::vector<Arm>> servers;
  std::vector<std::function<void()>> jobs;
  for (const auto& label : step.sides) {
    const Side& side = m_tools.plan().side(label, model);
    const ScriptedSetup& own = scripted(side, model);
    const StandIn& setup =
        setups.emplace_back(is_stand_in(step.purpose) ? stand_in(side, model) : StandIn{own.side, own.file});
    std::vector<Arm>& arms = servers.emplace_back(m_tools.start(step, setup.side, setup.file));
    // With no preflight, this is where the build is identified.
    if (arms[0].is_up() && !model.checks.loads_model() && !has_served(m_tools.run(), label, model.label))
      m_tools.add_server_info(arms[0], {});
    jobs.emplace_back([&] { work(step.purpose, model, arms); });
  }
  take_turns(jobs);
  std::vector<Arm> all;
  for (auto& it : servers) all.push_back(std::move(it.front()));
  m_tools.launcher.stop(all);
}

}  // namespace bracket
