#pragma once

#include "harness/scripted/player.hpp"

// Most requests test the server's code, and any weights will do. They go to a tiny model that has the user's
// chat template, markers and kind of memory, and is served with the user's flags.
namespace bracket {

struct StandIn {
  Side side;
  std::string file;  // the model
};

// The baseline must have derived its scripts.
StandIn set_up_stand_in(RunFolder& folder, const ScriptedSetup& scripted, const Side& side,
                        const Model& model);

// The side less what is for its own weights or its GPU.
Side stand_in_side(const Side& side, const Environment& outer);

}  // namespace bracket
