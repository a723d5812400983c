#pragma once

#include <string>

#include "harness/arm.hpp"

// The first exchanges with a server.
namespace bracket {

// Waits until it is ready, and learns its name for the model, its /props and the request fields that it
// takes. When that cannot be done, the arm has failed.
void connect(Arm& arm, const Plan& plan, const CheckPlan& checks);

// Points the arm at its model's own path, if its URL is llama-swap's. Gives whether the server loads models
// on demand.
bool find_route_to_model(Arm& arm);

// A name for the model of a plan that gave none, from the first URL side that answers.
std::string ask_model_name(const Plan& plan);

}  // namespace bracket
