#pragma once

#include "engine/step_tools.hpp"
#include "harness/scripted/player.hpp"
#include "harness/scripted/stand_in.hpp"

namespace bracket {

// Carries out the steps that are on the scripted model or the stand-in.
class TinyModels {
 public:
  explicit TinyModels(const StepTools& tools) : m_tools(tools) {}

  // The step's sides are tested side by side.
  void take(const LaunchStep& step, const Model& model);
  // Where the user's model is loaded several times anyway, the checks' searches wait for those loads. This
  // gives the next such step.
  std::optional<LaunchStep> waiting_search(const Model& model) const;
  StandIn stand_in(const Side& side, const Model& model);

 private:
  const ScriptedSetup& scripted(const Side& side, const Model& model);
  bool defers_searches(const Model& model) const;
  void search(const LaunchStep& step, const std::vector<TinyServer>& servers, double end_s) const;

  const StepTools& m_tools;
  std::map<std::string, ScriptedSetup>
      m_scripted;  // by side; only one model's, since a roster may have hundreds
  std::string m_scripted_for;
};

}  // namespace bracket
