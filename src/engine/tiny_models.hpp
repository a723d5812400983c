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
  StandIn stand_in(const Side& side, const Model& model);

 private:
  const ScriptedSetup& scripted(const Side& side, const Model& model);
  void work(Purpose purpose, const Model& model, std::vector<Arm>& arms) const;

  const StepTools& m_tools;
  std::map<std::string, ScriptedSetup>
      m_scripted;  // by side; only one model's, since a roster may have hundreds
  std::string m_scripted_for;
};

}  // namespace bracket
