#pragma once

#include "check/arm.hpp"

namespace bracket {

// Times natural replies to the bracket's tasks, and reads how they were drafted.
void run_spec(CheckContext& context);

}  // namespace bracket
