#pragma once

#include <string>
#include <vector>

#include "checks/load/replay.hpp"
#include "model/plan.hpp"
#include "workload/scenario.hpp"

namespace bracket {

// The user's files, read before anything is launched.
struct Inputs {
  std::string corpus;
  std::vector<ToolCase> cases;
  ToolCase control;
  std::vector<Task> tasks;
  std::vector<ApiRequest> requests;
  std::vector<ToolCase> speeches;  // what the scripted model says for those requests
  std::string chat_template;
  std::vector<ReplayedRequest> replay;
};

inline std::string speech_name(const ApiRequest& request) {
  return "api/" + request.name;
}

// These throw InputError.
Inputs load_inputs(const CheckPlan& checks);
// Makes sure that the model's header, and any template that a side names, can be read.
void check_model_files(const Plan& plan, const Model& model);

}  // namespace bracket
