#pragma once

#include "checks/inputs.hpp"
#include "plan/plan.hpp"

// What a plan needs from the disk and from the builds, before a run or a dry run. These throw InputError.
namespace bracket {

// Asks each build for its --help, where a side has an MTP depth to spell out.
void spell_mtp_flags(Plan& plan, const Environment& outer);

// Reads the model's scenarios and other files, and notes in its checks what they hold.
Inputs take_inputs(Model& model);

}  // namespace bracket
