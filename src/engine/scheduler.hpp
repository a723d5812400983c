#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "harness/check.hpp"

namespace bracket {

// Bring these sides up together, do what the purpose calls for, and stop them.
struct LaunchStep {
  Purpose purpose = Purpose::arm;
  std::string model;
  Strings sides;
  std::optional<Cure> cure;  // what to try, with no launch and no result yet
};

// A Schedule or a Bracket is a decision, and is carried out by recording it.
using Step = std::variant<LaunchStep, Schedule, Bracket>;

// How far the run is known to be, so that a long roster is not gone through from its start at every step.
struct Bookmark {
  std::size_t stage = 0;
  std::size_t model = 0;
};

// What to do next, or nothing when the run is over. It depends on the records alone: no clock, no I/O.
std::optional<Step> next_step(const CheckList& checks, const Run& run, Bookmark& bookmark);

// By the run's clock, when the step must send no further request.
double step_deadline_s(const Run& run, const LaunchStep& step);

// What to keep of a run that did not finish: all but the launch, or the bracket, that was under way.
Resumption resumption_of(const CheckList& checks, const Run& run);

// The checks that want this side launched once more.
std::vector<const Check*> checks_to_follow_up(const CheckList& checks, const Run& run,
                                              const std::string& model, const std::string& side);

}  // namespace bracket
