#pragma once

#include <string>

#include "check/arm.hpp"
#include "gguf/scripted_model.hpp"

// The parser check has launches of its own, on the scripted model. First every side derives the scripts from
// its template; then every side replays the same ones.
namespace bracket {

struct ScriptedSetup {
  Side side;
  ScriptedModel model;
  std::string file;  // the model, in the run folder
};

ScriptedSetup set_up_scripted_model(RunFolder& folder, const Inputs& inputs, const Side& side,
                                    const Model& model);

void derive_scripts(CheckContext& context, const ScriptedSetup& setup);
void replay_scripts(CheckContext& context, const ScriptedSetup& setup);

}  // namespace bracket
