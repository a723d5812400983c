#pragma once

#include "plan/combine.hpp"
#include "plan/rosters.hpp"
#include "plan/run_options.hpp"

namespace bracket {

// The roster that an option names; nothing without one. These throw InputError.
std::optional<Roster> named_roster(const Settings& settings, const Flags& flags, const Environment& outer);

// The run's models, from that roster or a router's, the probe and -m, less those that the user leaves out.
Roster choose_models(std::optional<Roster> imported, const Probe& probe, const Flags& flags);

// Leaves a chat model, or one for embeddings or reranking, the checks that suit it, and gives the latter the
// flag that its server needs. What it leaves out goes into `notes`. False when no check is left.
bool fit_checks_to_model(const CheckList& checks, Model& model, const ModelOptions& typed,
                         const RunOptions& options, const Environment& outer, Strings& notes);

// Has candidates run the baseline's command line: when the user asks, and when a bare binary could not run
// without it. Where it could, a warning offers that. Throws InputError.
void lend_command_line(RunOptions& options, const Environment& outer);

}  // namespace bracket
