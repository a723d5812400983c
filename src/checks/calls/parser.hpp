#pragma once

#include <string>

#include "checks/arm.hpp"
#include "gguf/scripted_model.hpp"

// The parser check has launches of its own, on the scripted model. First every side derives the scripts from
// its template; then every side replays the same ones.
namespace bracket {

struct ParserSetup {
  Side side;
  ScriptedModel model;
  std::string file;  // the model, in the run folder
};

ParserSetup set_up_parser(RunFolder& folder, const Inputs& inputs, const Side& side, const Model& model);

void derive_scripts(Turn& turn, const ParserSetup& setup);
void replay_scripts(Turn& turn, const ParserSetup& setup);

}  // namespace bracket
