#pragma once

#include "data/report.hpp"

namespace bracket {

// One thing that a candidate does worse: a case or a cell, or neither when there is none.
struct Regression {
  const CaseResult* failing = nullptr;
  const Cell* slower = nullptr;

  explicit operator bool() const { return failing != nullptr || slower != nullptr; }
  const std::string& side() const { return failing != nullptr ? failing->side : slower->side; }
  const std::string& model() const { return failing != nullptr ? failing->model : slower->model; }
};

// The most harmful one, in the case that is the easiest to repeat. With `patterns`, only among what they
// name.
Regression worst_regression(const Report& report, const Strings& patterns = {});

// The same, and failing that, what the run suspects but has not proven.
Regression worst_suspicion(const Report& report, const Strings& patterns = {});

// How many other cases and cells have regressed.
int other_regressions(const Report& report, const Regression& known);

// The file of the scripted model on which it failed, relative to the run folder. Empty for another model.
std::string scripted_model_of(const CaseFailure& failure);

// What finds the commit behind the report's regression. Empty unless two builds on this machine differ.
std::string bisect_command_for(const Plan& plan, const Report& report);

}  // namespace bracket
