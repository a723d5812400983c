#pragma once

#include "harness/scripted/player.hpp"

// From a request as a scenario has it to what one arm is sent.
namespace bracket {

// Fills in what only the run can know, in its body and in those that go ahead of it. Gives the reason when
// that cannot be done.
std::string fill_slots(ApiRequest& request, Arm& arm, const Cue& cue);

// With the user's extra fields, and the name of the model. `opening` goes ahead of the user's last words.
std::string sent_body(const ApiRequest& request, const Arm& arm, const Cue& cue, Variant variant,
                      const std::string& opening);

// With the name of the model, where a router needs it in the query.
std::string sent_path(const ApiRequest& request, const Arm& arm);

}  // namespace bracket
