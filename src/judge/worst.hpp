#pragma once

#include "data/report.hpp"

namespace bracket {

// One thing that a candidate does worse: a case or a cell, or neither when there is none.
struct Regression {
  const CaseResult* failing = nullptr;
  const Cell* slower = nullptr;

  bool operator==(const Regression&) const = default;
  explicit operator bool() const { return failing != nullptr || slower != nullptr; }
  const std::string& side() const { return failing != nullptr ? failing->side : slower->side; }
  const std::string& model() const { return failing != nullptr ? failing->model : slower->model; }
};

// The most harmful one, in the case that is the easiest to repeat. With `patterns`, only among what they
// name.
Regression worst_regression(const Report& report, const Strings& patterns = {});

// The same, and failing that, what the run suspects but has not proven.
Regression worst_suspicion(const Report& report, const Strings& patterns = {});

// Every proven one that the patterns name, the most harmful first.
std::vector<Regression> all_regressions(const Report& report, const Strings& patterns = {});

// The file of the scripted model on which it failed, relative to the run folder. Empty for another model.
std::string scripted_model_of(const CaseFailure& failure);

// Upstream's number for the side's build; 0 when that is not known.
int build_number(const Plan& plan, const Report& report, const std::string& side);

// What finds the commit or the release behind the report's regression. Empty when nothing can.
std::string bisect_command_for(const Plan& plan, const Report& report);

}  // namespace bracket
