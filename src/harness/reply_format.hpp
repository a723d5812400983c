#pragma once

#include "harness/arm.hpp"

// A server refuses a chat reply that breaks its model's format, so a grammar of ours must keep to that.
namespace bracket {

// What the model writes ahead of an answer when thinking is off. Most write nothing, and gpt-oss writes
// "<|channel|>final<|message|>".
const std::string& answer_opening(Arm& arm);

// The grammar, with `opening` ahead of all that its root allows.
std::string behind_opening(const std::string& opening, const std::string& grammar);

// What the template writes ahead of an earlier answer, whether or not this build reads it. Throws ApiError.
std::string opening_in_template(Arm& arm);

}  // namespace bracket
