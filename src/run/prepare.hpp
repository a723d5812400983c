#pragma once

#include "check/inputs.hpp"

// What a plan needs from the disk and from the builds, before a run or a dry run. These throw InputError.
namespace bracket {

// Asks each build for its --help, where a side has an MTP depth to spell out.
void spell_mtp_flags(Plan& plan, const Environment& outer);

// By the model's label.
using AllInputs = std::map<std::string, Inputs>;

// Does all of it for a run: reads each model's files, and notes in the plan what they hold.
AllInputs prepare(const CheckList& checks, Plan& plan);

}  // namespace bracket
