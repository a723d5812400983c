#pragma once

#include <functional>

#include "base/os/fd.hpp"
#include "data/plan.hpp"

// Sides that are copies of the user's running server.
namespace bracket {

// Where its files have been rebuilt since it started, such a side gets a copy of the code that really runs.
// That stays in the build cache while what this gives is open. With `is_dry`, the side only gets a note.
// Throws InputError when the code can no longer be had.
std::vector<Fd> keep_running_code(Plan& plan, bool is_dry = false);

// If a copy will not fit beside the running server, this says so, and at a terminal waits until it will.
// Otherwise it throws RunError.
void wait_for_room(const Plan& plan, const std::function<void(const std::string&)>& say);

}  // namespace bracket
