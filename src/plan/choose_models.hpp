#pragma once

#include "plan/combine.hpp"
#include "plan/rosters.hpp"

namespace bracket {

// The roster that an option names; nothing without one. These throw InputError.
std::optional<Roster> named_roster(const Settings& settings, const Flags& flags, const Environment& outer);

// The run's models, from that roster or a router's, the probe and -m, less those that the user leaves out.
Roster choose_models(std::optional<Roster> imported, const Probe& probe, const Flags& flags);

}  // namespace bracket
