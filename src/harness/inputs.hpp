#pragma once

#include "harness/check.hpp"

namespace bracket {

// The user's files for one model, read before anything is launched.
struct Inputs {
  std::string corpus;
  Scenario scenario;
  std::string chat_template;
  std::vector<ToolCase> scripts;  // all that the scripted model must be able to say; the control comes first
  ByType own;                     // what a check's `prepare` has read

  const ToolCase& control() const { return scripts.at(0); }
  std::vector<const ToolCase*> cases_for(std::string_view check) const {
    return pointers_to(scenario.cases, [&](const ToolCase& it) { return it.is_for(check); });
  }
};

CaseReaders case_readers(const CheckList& checks);

// These throw InputError.

// Sets `plan.inputs`. The checks also note in `plan` what a report needs to know of the files.
void load_inputs(const CheckList& checks, CheckPlan& plan);

// Makes sure that the model's header, and any template that a side names, can be read.
void check_model_files(const Plan& plan, const Model& model);

}  // namespace bracket
