#pragma once

#include <cmath>

#include "data/store/run_folder.hpp"
#include "harness/evidence.hpp"
#include "harness/inputs.hpp"
#include "harness/run_view.hpp"

namespace bracket {

// One more try of the cases that only a candidate has failed.
struct Retrying {
  int number = 0;  // from 1
  std::vector<CaseResult> suspects;
  std::vector<CaseId> lead_in;  // these are run too, and not judged
};

// What a check is handed when it runs.
struct CheckContext {
  std::string check;  // its name
  RunFolder& folder;  // takes its records
  const Model& model;
  const Bracket& bracket;
  std::vector<Arm>& arms;         // those that are up together: one, or with interleaving two
  std::function<double()> clock;  // seconds since the run began
  std::function<void(const std::string& check, const std::string& detail)> tell;
  std::function<void(Arm&)> restart;  // a fresh process for a launched arm; it is up again unless that fails
  Retrying* retrying = nullptr;
  double deadline_s = HUGE_VAL;  // by `clock`; the first bracket has none
  const Inputs& inputs = *model.checks.inputs;
  // Runs the cases that go on from an arm's `long_prompt`, before anything pushes that out of the cache.
  std::function<void()> use_long_prompts = [] {};

  const Run& run() const { return folder.run(); }
  const Plan& plan() const { return folder.run().plan(); }
  const CheckPlan& check_plan() const { return model.checks; }

  template <class Own>
  const Own& settings() const {
    return model.checks.settings.get<Own>();
  }

  RunView view() const { return {run(), model.label}; }
  // What the side has tried of this check with this model, in this arm or an earlier one.
  Tries tries(const std::string& side) const { return view().tries(side, check); }

  // Whether the baseline was seen to reason before it answers. All sides are asked alike by that.
  bool baseline_thinks() const;

  // Tells what is being done just now.
  void show(const Arm& arm, const std::string& detail) const { tell(check, arm.label() + ": " + detail); }

  // Whether the check's cases have crashed one of these sides so often that the rest are left out.
  bool has_given_up() const;

  // 0, but in a retry. Where a case depends on what the model writes, each number should give another prompt
  // or seed, the same on every side.
  int try_number() const { return retrying != nullptr ? retrying->number : 0; }

  // Shows the case as under way. What goes wrong in the arm's exchanges from here on belongs to it.
  void begin_case(Arm& arm, const std::string& name) const;

  // Stores the record, unless the run is interrupted: a request that we broke off says nothing of the server.
  void record(std::any record) const;

  // The bracket's batches that are this check's.
  std::vector<Batch> batches() const;

  // Whether to go on: no arm has failed, and the run is not interrupted.
  bool all_up() const;

  // Whether the budget is spent, so that no further request may begin.
  bool is_out_of_time() const { return clock() >= deadline_s; }

  // Calls `work` with the place of each arm, backwards in odd rounds: old, new, new, old. It stops once an
  // arm has failed, or the time is up.
  void alternate(int round, const std::function<void(std::size_t)>& work) const;

  // A part of each prompt's name. It is empty for a launched server, so that all arms get the same prompts,
  // and new with each arm for a URL, whose server remembers what it was sent before.
  std::string visit(const Arm& arm) const;

  // Keeps a case's request and its reply in the run folder.
  Reproduction keep_evidence(Arm& arm, const std::string& name, const Sent& sent) const;

  // Starts a launched arm again if this case has brought it down, and says so.
  void revive(Arm& arm, const std::string& name) const;
};

}  // namespace bracket
