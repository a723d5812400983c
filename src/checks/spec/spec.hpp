#pragma once

#include "checks/arm.hpp"

namespace bracket {

// Times natural replies to the bracket's tasks, and reads how they were drafted.
void run_spec(Turn& turn);

}  // namespace bracket
