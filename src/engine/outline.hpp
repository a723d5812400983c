#pragma once

#include <string>
#include <vector>

#include "harness/check.hpp"

// What a plan will do if every side starts, for --dry-run.
namespace bracket {

struct PlannedModel {
  std::string model;
  Strings checks;
  std::string workloads;
};

struct PlannedCommand {
  std::string model;
  std::string side;
  std::string command;  // or the URL of a running server
  std::string url;
  std::string stop;
  Strings notes;
};

struct PlannedStage {
  std::string model;
  std::string stage;
  Strings sides;  // a launch each; those that are up together are joined by "and"
};

struct Outline {
  std::vector<PlannedModel> models;
  std::vector<PlannedCommand> commands;
  std::vector<PlannedStage> order;
  std::string then;  // what depends on the results
  Strings notes;
};

Outline outline_of(const CheckList& checks, const Plan& plan, const Environment& outer);

}  // namespace bracket
