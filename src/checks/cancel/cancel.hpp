#pragma once

#include "harness/assessment.hpp"
#include "harness/context.hpp"

// A client hangs up, and the next one wants the slot. docs/upgrade-checks.md has the method.
namespace bracket {

struct HangUp {
  int launch = 0;
  std::string name;
  std::string untested;   // why it shows nothing
  double wait_s = 0;      // of the next request, from the hang-up on
  double allowed_s = 0;   // a longer wait means that the server went on with the work
  std::string next_flaw;  // what was wrong with the next reply
  double cost_s = 0;

  bool is_freed() const { return wait_s <= allowed_s; }
};

Strings cancel_case_names();
void run_cancel(CheckContext& context);

}  // namespace bracket
