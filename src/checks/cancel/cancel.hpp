#pragma once

#include "harness/case.hpp"

namespace bracket {

// A client hangs up, and the next one wants the slot. docs/upgrade-checks.md has the method.

// A try's problem is what was wrong with the next reply.
struct HangUp {
  double wait_s = 0;     // of the next request, from the hang-up on
  double allowed_s = 0;  // a longer wait means that the server went on with the work

  bool is_freed() const { return wait_s <= allowed_s; }
};

Cases cancel_cases(const Known& known);

}  // namespace bracket
