#include "engine/tiny_models.hpp"

#include <deque>

#include "base/turns.hpp"
#include "data/order.hpp"
#include "engine/allowance.hpp"
#include "engine/cases.hpp"

namespace bracket {
namespace {

const char* work_of(Purpose purpose) {
  if (is_confirming(purpose)) return "trying failures again";
  if (purpose == Purpose::derive) return "reading the chat template";
  return is_scripted(purpose) ? "testing known replies, on a tiny model"
                              : "testing requests, on a tiny model";
}

// The step's work on one server, but for deriving scripts.
void run_due_cases(const CheckList& checks, Purpose purpose, const TinyServer& server) {
  CheckContext& context = *server.context;
  if (is_confirming(purpose)) return run_retries(checks, context, server.player);
  auto own = checks.in_run_order(&context.check_plan());
  // Backwards, since the first check's scripted cases are the ones that bring a server down.
  if (server.player != nullptr) std::ranges::reverse(own);
  for (const Check* check : own) {
    if (server.player != nullptr ? check->has_scripted_cases() : check->has_stand_in_cases())
      run_cases(*check, context, server.player);
  }
}

void side_by_side(const std::vector<TinyServer>& servers,
                  const std::function<void(const TinyServer&)>& work) {
  take_turns(mapped(servers, [&](const TinyServer& it) { return std::function<void()>([&] { work(it); }); }));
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

bool TinyModels::defers_searches(const Model& model) const {
  const Plan& plan = m_tools.plan();
  return model.checks.needs.timed_arms && model.checks.cases.patterns.empty() && plan.models.size() == 1 &&
         plan.compares() && has_preflight_in_arms(plan, model) &&
         std::ranges::any_of(m_tools.checks.in_run_order(&model.checks),
                             [](const Check* it) { return it->search != nullptr; });
}

std::optional<LaunchStep> TinyModels::waiting_search(const Model& model) const {
  if (!defers_searches(model)) return std::nullopt;
  const Strings sides = mapped(m_tools.plan().sides, &Side::label);
  for (const Purpose purpose : {Purpose::replay, Purpose::stand_in}) {
    const auto launches = launches_of(m_tools.run(), model.label, purpose);
    if (launches.size() == sides.size() && std::ranges::none_of(launches, &Launch::failed))
      return LaunchStep{purpose, model.label, sides};
  }
  return std::nullopt;
}

void TinyModels::search(const LaunchStep& step, const std::vector<TinyServer>& servers, double end_s) const {
  for (const Check* check : m_tools.checks.in_run_order(&m_tools.plan().checks(step.model))) {
    if (check->search == nullptr) continue;
    // What it finds must still be run, and tried again.
    check->search(servers, 0.8 * (end_s - m_tools.launcher.clock()));
    side_by_side(servers, [&](const TinyServer& it) { run_cases(*check, *it.context, it.player); });
  }
}

void TinyModels::take(const LaunchStep& step, const Model& model) {
  const double end_s = cutoff_s(m_tools.run(), step, m_tools.launcher.clock());
  const bool is_first_visit = launches_of(m_tools.run(), model.label, step.purpose).empty();
  const bool only_searches = defers_searches(model) && !is_first_visit && !is_confirming(step.purpose);
  if (!only_searches) m_tools.progress.expect_unknown(m_tools.budget_left_s());
  m_tools.announce(step,
                   only_searches ? "testing generated requests, on a tiny model" : work_of(step.purpose));
  std::deque<StandIn> setups;
  std::deque<std::vector<Arm>> launched;
  std::deque<CheckContext> contexts;
  std::deque<ScriptPlayer> players;
  std::vector<TinyServer> servers;
  for (const auto& label : step.sides) {
    const Side& side = m_tools.plan().side(label, model);
    const ScriptedSetup& own = scripted(side, model);
    const StandIn& setup =
        setups.emplace_back(is_stand_in(step.purpose) ? stand_in(side, model) : StandIn{own.side, own.file});
    std::vector<Arm>& arms = launched.emplace_back(m_tools.start(step, setup.side, setup.file));
    if (!arms[0].is_up()) continue;
    // With no preflight, this is where the build is identified.
    if (!model.checks.loads_model() && !has_served(m_tools.run(), label, model.label))
      m_tools.add_server_info(arms[0], {});
    CheckContext& context = contexts.emplace_back(m_tools.context_for(model, arms));
    servers.push_back({&context, is_scripted(step.purpose) ? &players.emplace_back(context, own) : nullptr});
  }
  side_by_side(servers, [&](const TinyServer& it) {
    if (only_searches) return;
    if (step.purpose != Purpose::derive) return run_due_cases(m_tools.checks, step.purpose, it);
    derive_scripts(*it.context, m_scripted.at(it.context->arms[0].label()));
  });
  const bool may_search = step.purpose != Purpose::derive && !is_confirming(step.purpose) && !servers.empty();
  if (may_search && (only_searches || !defers_searches(model))) search(step, servers, end_s);
  std::vector<Arm> all;
  all.reserve(launched.size());
  for (auto& it : launched) all.push_back(std::move(it.front()));
  m_tools.launcher.stop(all);
}

}  // namespace bracket
