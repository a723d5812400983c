#pragma once

#include "engine/launcher.hpp"
#include "engine/progress.hpp"
#include "engine/scheduler.hpp"
#include "harness/context.hpp"

namespace bracket {

// What every kind of step is carried out with.
struct StepTools {
  const CheckList& checks;
  RunFolder& folder;
  Launcher& launcher;
  Progress& progress;

  const Run& run() const { return folder.run(); }
  const Plan& plan() const { return run().plan(); }
  double budget_left_s() const { return plan().budget_s - launcher.clock(); }
  // What a line about this model begins with.
  std::string about(const std::string& model) const { return plan().models.size() > 1 ? model + ": " : ""; }
  // Says what the step's sides are about to do.
  void announce(const LaunchStep& step, std::string_view work) const;

  // One server of the step, with its time running.
  std::vector<Arm> start(const LaunchStep& step, const Side& side, const std::string& model_file) const;
  CheckContext context_for(const Model& model, std::vector<Arm>& arms,
                           const Bracket* bracket = nullptr) const;
  // Those that have cases for the user's model or its stand-in.
  std::vector<const Check*> checks_with_cases(const Model& model) const;
  // Records which build the arm is, and how it is set up.
  void add_server_info(const Arm& arm, Pace pace) const;
};

}  // namespace bracket
