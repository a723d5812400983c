#pragma once

#include <string>
#include <vector>

#include "harness/arm.hpp"

namespace bracket {

// Token texts at which llama.cpp ends a reply, whether or not the model's header says so. `markers` are
// those that the model has.
Strings ending_markers(const Strings& markers);

// Every token that could end a reply. Some builds ignore `ignore_eos`, and banning these works on all.
// Throws ApiError.
std::vector<int> find_end_tokens(Arm& arm);

}  // namespace bracket
